#ifndef SLUICE_GPU_CODE_DEVICE_IMAGE_H_
#define SLUICE_GPU_CODE_DEVICE_IMAGE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sluice/gpu/code/nvrtc.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::gpu {

// A cubin, a fatbin or PTX that is safe to hand to the driver.
struct DeviceImage {
  std::string bytes;
  std::string digest;
};

// The GPU form of `module`, which has one, for the target.
// Callers that hold the result share it, so source is compiled once, or again
// if a file that it includes has changed.
absl::StatusOr<std::shared_ptr<const DeviceImage>> ImageOf(
    const internal::KernelModule& module, CodeTarget target,
    const code::DiskCache& cache);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_CODE_DEVICE_IMAGE_H_
