// Groups nodes into kernels, and so makes the first list of instructions.
//
// It walks each graph from the results back, so that on reaching a node it
// knows every kernel that wants the node's value. Then it picks one of three:
//
// - Inline it: each of those kernels computes the elements that it needs. This
//   suits a value that is wanted in one place, or is cheap to compute again.
// - Let the first of those kernels compute it, and store it as an extra output.
// - Make it the root of a new kernel, which stores it.

#ifndef SLUICE_COMPILER_PASSES_FUSE_H_
#define SLUICE_COMPILER_PASSES_FUSE_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must be placed. The instructions keep their nodes' order.
// Parameters and constants get none, except for a splat that needs a kernel.
void Fuse(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_FUSE_H_
