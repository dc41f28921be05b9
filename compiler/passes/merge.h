// Joins kernels that go over the same elements, so that those cross memory
// once.
//
// Fusion ends a kernel at each reduction. This pass joins that kernel with the
// ones that use its totals, and with other reductions of the same rows or
// columns. A softmax or a layer norm thus becomes one kernel with several
// passes. It also joins elementwise kernels that read the same array.

#ifndef SLUICE_COMPILER_PASSES_MERGE_H_
#define SLUICE_COMPILER_PASSES_MERGE_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must be fused, and not yet ordered. No kernel moves past a
// copy, an update, control flow or host work.
void MergeKernels(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_MERGE_H_
