// Makes the nodes that call a library routine.

#ifndef SLUICE_COMPILER_IR_ROUTINES_H_
#define SLUICE_COMPILER_IR_ROUTINES_H_

#include "sluice/compiler/ir/graph.h"
#include "sluice/runtime/routine.h"

namespace sluice::compiler {

// Returns the routine's outputs, and refuses inputs that it does not take.
Tensors CallRoutine(const Routine& routine, const Tensors& inputs);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_ROUTINES_H_
