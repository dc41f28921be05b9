// The operations whose kernels are in libsluice_cub.so.

#ifndef SLUICE_GPU_LIBRARY_CUB_OPERATIONS_H_
#define SLUICE_GPU_LIBRARY_CUB_OPERATIONS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "sluice/gpu/driver/libraries.h"

namespace sluice::gpu {

// Fails if CUB, on the current device, needs more scratch than programs hold.
absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareCub(
    const internal::ArrayOpConfig& config);
absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareCub(
    const internal::RoutineConfig& config);

// A problem of modest size that launches the same kernels.
internal::ArrayOpConfig WarmUpConfig(internal::ArrayOpConfig config);

// The product without its factors: c = beta * c + bias.
std::unique_ptr<LibraryOperation> MakeAddend(
    const internal::GemmConfig& config);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_LIBRARY_CUB_OPERATIONS_H_
