// What the backend says of a launch, beyond what the driver is told: the memory
// that the kernel may touch, and its host form.

#ifndef SLUICE_GPU_SIM_LAUNCH_LAUNCH_MODEL_H_
#define SLUICE_GPU_SIM_LAUNCH_LAUNCH_MODEL_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/driver/annotations.h"
#include "sluice/gpu/sim/launch/image.h"
#include "sluice/gpu/sim/ptx/launch.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {

struct Operand {
  using Use = ptx::Buffer::Use;

  internal::MemoryAccess access() const {
    return {data, size, use != Use::kRead};
  }

  const void* data = nullptr;
  size_t size = 0;
  Use use = Use::kRead;
  int argument = 0;  // Its place among the arguments, scalars included.
};

// A launch with its arguments copied.
struct BoundKernel {
  std::vector<Operand> operands;
  std::vector<std::byte> parameters;  // For a kernel with PTX.

  // For one without. The first is null if there is no host form either.
  std::function<absl::Status()> host_form;
  std::vector<const void*> pointers;  // All that the host form is given.
};

// Copies the parameters of cuLaunchKernel to where the kernel expects them.
std::vector<std::byte> PackParameters(const ptx::Signature& signature,
                                      void* const* parameters);

}  // namespace sluice::sim

class sluice::gpu::LaunchModel {
 public:
  virtual ~LaunchModel() = default;

  // Takes the parameters of cuLaunchKernel. False if they are missing, or are
  // not the kernel's.
  virtual bool Bind(const sim::DeviceKernel& kernel, void** parameters,
                    sim::BoundKernel& bound) const = 0;
};

namespace sluice::sim {

// For a kernel whose one parameter is a KernelArgs.
std::shared_ptr<const gpu::LaunchModel> ModelKernel(
    HostKernel host_form, absl::Span<const internal::MemoryAccess> accesses,
    gpu::Outputs outputs);

// For a kernel that a program carries. It fails if the launch does not fit the
// signature. The host form is compiled only if the kernel has no PTX.
absl::StatusOr<std::shared_ptr<const gpu::LaunchModel>> ModelCarriedKernel(
    const DeviceKernel& kernel, const internal::LaunchConfig& config,
    const std::string& cache_folder);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_LAUNCH_MODEL_H_
