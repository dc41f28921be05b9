// Moves work to the host where its data would otherwise cross the link for
// little or nothing. It is a step of placement, and there are two such cases:
//
//   - A gather or a slice takes a small part of an array in host memory.
//   - Elementwise work reads only host memory and scalars, and its result is
//     wanted only in host memory.
//
// A copy that the program asks for is never taken away, so work on its result
// stays on the device.

#ifndef SLUICE_COMPILER_PASSES_HOST_WORK_H_
#define SLUICE_COMPILER_PASSES_HOST_WORK_H_

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// Each value must have its kind of memory, but no copies have been added yet.
// Returns whether it made any host call.
bool MoveWorkToHost(Graph& graph);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_HOST_WORK_H_
