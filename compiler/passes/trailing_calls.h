// Lets the host work of a loop trail behind the loop itself. It is the first
// step of placement.
//
// A call must finish in the pass of the loop that starts it. So where a pure
// call feeds only an array that the loop fills in, such as the output of a
// scan, the body is cut in two. The front is what later passes need. The back
// is the call and what follows from it. Each pass of the new loop then does two
// fronts, and the backs of the two fronts before:
//
//   front(0) front(1)
//   repeat: back(i - 2) back(i - 1) front(i) front(i + 1)
//   back(n - 2) back(n - 1)
//
// So two calls overlap with each other and with the device. The price is that
// the operands of four calls exist at once.

#ifndef SLUICE_COMPILER_PASSES_TRAILING_CALLS_H_
#define SLUICE_COMPILER_PASSES_TRAILING_CALLS_H_

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

void LetHostCallsTrail(Graph& graph);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_TRAILING_CALLS_H_
