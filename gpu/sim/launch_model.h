// What the simulator runs, and checks, in place of a kernel.

#ifndef SLUICE_GPU_SIM_LAUNCH_MODEL_H_
#define SLUICE_GPU_SIM_LAUNCH_MODEL_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/driver/annotations.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {

// A launch with its arguments copied.
struct BoundKernel {
  std::function<absl::Status()> body;  // Null if the host cannot run it.
  std::vector<const void*> operands;
  std::vector<internal::MemoryAccess> accesses;
};

}  // namespace sluice::sim

class sluice::gpu::LaunchModel {
 public:
  virtual ~LaunchModel() = default;

  // Takes the parameters of cuLaunchKernel. False if they are missing.
  virtual bool Bind(void** parameters, sim::BoundKernel& kernel) const = 0;
};

namespace sluice::sim {

// For a kernel whose one parameter is a KernelArgs.
std::shared_ptr<const gpu::LaunchModel> ModelKernel(
    HostKernel body, absl::Span<const internal::MemoryAccess> accesses);

// For a kernel that a program carries. CUDA source comes before a host form,
// since it is the text that a GPU would run, unless it uses what the host
// lacks.
absl::StatusOr<std::shared_ptr<const gpu::LaunchModel>> ModelCarriedKernel(
    const internal::LaunchConfig& config, const std::string& cache_folder);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_MODEL_H_
