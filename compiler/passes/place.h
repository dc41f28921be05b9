// Decides which kind of memory holds each value, and adds the copies.
//
// Kernels and libraries work in device memory. What only renames or forwards a
// value leaves it where it is, and so do loops and branches. An array in pinned
// memory is read and written a window at a time, so it never visits the device
// whole.

#ifndef SLUICE_COMPILER_PASSES_PLACE_H_
#define SLUICE_COMPILER_PASSES_PLACE_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

void Place(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_PLACE_H_
