// Counts the work in a kernel that a CPU's vector units cannot do.

#ifndef SLUICE_COMPILER_TIME_SCALAR_WORK_H_
#define SLUICE_COMPILER_TIME_SCALAR_WORK_H_

#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

double ScalarOperationsOf(const Instruction& kernel);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_TIME_SCALAR_WORK_H_
