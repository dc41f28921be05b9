#ifndef SLUICE_GPU_GPU_BACKEND_H_
#define SLUICE_GPU_GPU_BACKEND_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/gpu/driver/driver.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/ref.h"

namespace sluice::gpu {

// The CUDA backend over every device that `driver` shows. It starts none of
// them.
absl::StatusOr<Ref<internal::Backend>> CreateGpuBackend(
    internal::BackendOptions options, Driver driver);

// Whether kernels built for `architectures`, such as "sm_80,compute_80", run on
// a card of this compute capability, such as 86. The error names the minimum.
absl::Status CheckArchitecture(int capability, std::string_view architectures);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_GPU_BACKEND_H_
