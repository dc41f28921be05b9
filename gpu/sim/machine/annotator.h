#ifndef SLUICE_GPU_SIM_MACHINE_ANNOTATOR_H_
#define SLUICE_GPU_SIM_MACHINE_ANNOTATOR_H_

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/gpu/driver/annotations.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {

// Passes the backend's annotations to a machine, which it keeps alive. They are
// not driver calls: they are not counted, and no device advances in them.
class Annotator final : public gpu::Annotations {
 public:
  explicit Annotator(std::shared_ptr<Machine> machine)
      : machine_(std::move(machine)) {}

  void NameStream(CUstream stream, std::string_view name) override;
  void ExpectStream(CUdevice device, std::string_view name) override;
  void DescribeLaunch(HostKernel host_form,
                      absl::Span<const internal::MemoryAccess> accesses,
                      gpu::Outputs outputs) override;
  absl::StatusOr<std::shared_ptr<const gpu::LaunchModel>> ModelLaunch(
      CUfunction function, const internal::LaunchConfig& config,
      const std::string& cache_folder) override;
  void DescribeCarriedLaunch(
      std::shared_ptr<const gpu::LaunchModel> model) override;
  std::string ExplainError() override;
  void NameWork(std::string_view name) override;
  void OnEnterBody(int64_t thunk, int body) override;
  void NameMemory(const void* data, size_t size,
                  std::string_view name) override;
  absl::Status OnHostAccess(
      std::string_view name,
      absl::Span<const internal::MemoryAccess> accesses) override;

  // The caller learns what the block's last owner knew when it let go.
  void OnPoolAllocate(void* data, size_t size) override;

  // Counts as a write, and poisons the block.
  void OnPoolFree(void* data, size_t size) override;

 private:
  const std::shared_ptr<Machine> machine_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_ANNOTATOR_H_
