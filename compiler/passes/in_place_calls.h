// Lets a host computation update arrays where they lie. It is the last step of
// placement.
//
// A result in pinned memory is paired with an operand of its shape that nothing
// else reads, such as the donated state of an optimiser. The pairs become the
// first operands and results of the call, which it is then said to update.

#ifndef SLUICE_COMPILER_PASSES_IN_PLACE_CALLS_H_
#define SLUICE_COMPILER_PASSES_IN_PLACE_CALLS_H_

#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

void UpdateHostArraysInPlace(Computation& computation);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_IN_PLACE_CALLS_H_
