// What the CUDA backend tells a simulated driver, which otherwise sees only
// opaque handles and pointers. On hardware there are no annotations.

#ifndef SLUICE_GPU_DRIVER_ANNOTATIONS_H_
#define SLUICE_GPU_DRIVER_ANNOTATIONS_H_

#include <cuda.h>

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::internal {
struct LaunchConfig;
}  // namespace sluice::internal

namespace sluice::gpu {

// What the simulator needs to run and check one launch. Opaque to the backend.
class LaunchModel;

// Whether a kernel must write all of its outputs, or may read and write any.
enum class Outputs : bool { kFilled, kUpdated };

class Annotations : public internal::MemoryObserver {
 public:
  // Gives a stream its role on its device, such as "compute" or "upload".
  virtual void NameStream(CUstream stream, std::string_view name) = 0;

  // Says that the device will have a stream of this name once it starts, so
  // that a gate can be closed on it before then.
  virtual void ExpectStream(CUdevice device, std::string_view name) = 0;

  // Describes this thread's next launch or kernel node, whose only parameter is
  // a KernelArgs. The host form may be null, and runs only if there is no PTX.
  virtual void DescribeLaunch(HostKernel host_form,
                              absl::Span<const internal::MemoryAccess> accesses,
                              Outputs outputs) = 0;

  // The same for a kernel that a program carries, in two steps. The first is
  // for load time: it checks the launch against the function, and may compile
  // the host form and keep the code in `cache_folder` unless that is empty.
  virtual absl::StatusOr<std::shared_ptr<const LaunchModel>> ModelLaunch(
      CUfunction function, const internal::LaunchConfig& config,
      const std::string& cache_folder) = 0;
  virtual void DescribeCarriedLaunch(
      std::shared_ptr<const LaunchModel> model) = 0;

  // The report behind the errors that the driver now returns, or the reason
  // for which it refused this thread's last call; empty if there is neither.
  virtual std::string ExplainError() = 0;

 protected:
  ~Annotations() = default;
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_DRIVER_ANNOTATIONS_H_
