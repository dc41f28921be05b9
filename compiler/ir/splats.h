// How a splat, which is a constant whose elements are all equal, gets into
// memory. A small one is stored in the program. A large one is filled in each
// time that it is needed or, if no fill can make it, written by a kernel.

#ifndef SLUICE_COMPILER_IR_SPLATS_H_
#define SLUICE_COMPILER_IR_SPLATS_H_

#include <cstdint>
#include <optional>

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// The four bytes whose repetition makes `x`, if there are any.
std::optional<uint32_t> FillPattern(Tensor x);

bool IsFilledSplat(Tensor x);
bool IsSplatThatNeedsKernel(Tensor x);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_SPLATS_H_
