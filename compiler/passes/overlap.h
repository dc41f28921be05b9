// Splits each copy into a Start and a Done, and moves those apart.
//
// A copy in flight holds device memory, and saving that is usually why the
// program copies. So copies grow, in turn, only while the peak stays within an
// allowance: two of the largest, and at most a quarter of all that is copied.

#ifndef SLUICE_COMPILER_PASSES_OVERLAP_H_
#define SLUICE_COMPILER_PASSES_OVERLAP_H_

#include "sluice/compiler/ir/graph.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

Steps OverlapCopies(const Graph& graph, Steps steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_OVERLAP_H_
