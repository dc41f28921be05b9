// Cuts each reduction that has too few results to occupy a GPU into parts,
// whose totals a second reduction combines. The cuts depend only on the
// program, so results repeat exactly. The host shares the parts among its
// threads.

#ifndef SLUICE_COMPILER_PASSES_SPLIT_H_
#define SLUICE_COMPILER_PASSES_SPLIT_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must be placed, and not yet fused. A reduction whose totals
// go back to its own elements, as in a softmax, stays whole if a block can hold
// a row, so that one kernel can do all of that.
void SplitReductions(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_SPLIT_H_
