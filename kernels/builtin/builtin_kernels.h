#ifndef SLUICE_KERNELS_BUILTIN_BUILTIN_KERNELS_H_
#define SLUICE_KERNELS_BUILTIN_BUILTIN_KERNELS_H_

#include "absl/status/status.h"
#include "sluice/runtime/registry.h"

namespace sluice::kernels {

// Adds the kernels that every client has.
absl::Status RegisterBuiltinKernels(Registry& registry);

}  // namespace sluice::kernels

#endif  // SLUICE_KERNELS_BUILTIN_BUILTIN_KERNELS_H_
