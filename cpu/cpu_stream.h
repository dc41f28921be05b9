// A stream that does each operation before the call returns, spreading large
// ones over the backend's device workers.
//
// It has no queue of its own. The executor is what makes a run asynchronous,
// by dispatching it on a device worker; so a tiny run needs no thread at all.

#ifndef SLUICE_CPU_CPU_STREAM_H_
#define SLUICE_CPU_CPU_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/stream.h"

namespace sluice::cpu {

class CpuStream final : public internal::Stream {
 public:
  using Stream::Stream;

  absl::Status Record(DeviceEvent& event) override;
  absl::Status Wait(DeviceEvent& event) override { return absl::OkStatus(); }
  Ref<internal::AsyncValue> Drain() override;
  absl::Status Copy(const internal::CopyOp& copy) override;
  absl::Status Fill(void* data, size_t size, uint32_t pattern) override;
  absl::StatusOr<std::unique_ptr<internal::StreamOperation>> PrepareKernel(
      const Kernel& kernel, const KernelCall& call) override;
  absl::StatusOr<std::unique_ptr<internal::StreamOperation>> PrepareGemm(
      const internal::GemmConfig& config, int alignment) override;
  absl::StatusOr<std::unique_ptr<internal::StreamOperation>> PrepareLaunch(
      const internal::LaunchConfig& config) override;
  absl::StatusOr<std::unique_ptr<internal::StreamOperation>> PrepareArrayOp(
      const internal::ArrayOpConfig& config) override;
  absl::StatusOr<std::unique_ptr<internal::StreamOperation>> PrepareRoutine(
      const internal::RoutineConfig& config) override;
  absl::Status CallForeign(const internal::ForeignCall& call) override;
  std::string_view name() const override { return "compute"; }
  internal::DeviceTimer* timer() const override { return nullptr; }
};

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_CPU_STREAM_H_
