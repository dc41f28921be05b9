// The kernels behind dynamic slices.

#ifndef SLUICE_KERNELS_BUILTIN_WINDOW_KERNELS_H_
#define SLUICE_KERNELS_BUILTIN_WINDOW_KERNELS_H_

#include "absl/status/statusor.h"
#include "sluice/runtime/kernel.h"

namespace sluice::kernels {

// The inputs are the source, then a start for each dimension that the window
// does not span. With `writes`, the source is the window and the output is the
// array, of which the rest is left alone.
absl::StatusOr<Kernel> FitWindowKernel(bool writes, const KernelCall& call);

}  // namespace sluice::kernels

#endif  // SLUICE_KERNELS_BUILTIN_WINDOW_KERNELS_H_
