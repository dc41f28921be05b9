// Turns each loop that computes only a few numbers into a single kernel or,
// if it is not counted, into a loop around a kernel that takes many of its
// steps. codegen/small_loop.h says which loops qualify.

#ifndef SLUICE_COMPILER_PASSES_SMALL_LOOPS_H_
#define SLUICE_COMPILER_PASSES_SMALL_LOOPS_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must be ordered. Of nested loops that qualify, the outermost
// becomes the kernel.
void MergeSmallLoops(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_SMALL_LOOPS_H_
