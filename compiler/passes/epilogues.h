// Has a matrix product add a bias, or give its result transposed, where that is
// all that becomes of the result. Its library then does so at no further cost.

#ifndef SLUICE_COMPILER_PASSES_EPILOGUES_H_
#define SLUICE_COMPILER_PASSES_EPILOGUES_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must be placed, and not yet fused.
void FoldEpilogues(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_EPILOGUES_H_
