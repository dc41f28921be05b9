#include "sluice/cpu/cpu_stream.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/cpu/partition.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/ops/foreign_call.h"

namespace sluice::cpu {
namespace {

using internal::StreamOperation;
using internal::ThreadPool;

class KernelOperation final : public StreamOperation {
 public:
  KernelOperation(ThreadPool& pool, const Kernel& kernel)
      : pool_(pool),
        body_(kernel.host),
        args_(internal::ArgsOf(kernel)),
        // Several parts to a thread even out a helper that starts late.
        partition_(kernel.count,
                   kernel.cost_per_index * kernel.count / kCostPerPart,
                   pool.max_threads() == 1 ? 1 : 4 * pool.max_threads()) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    KernelArgs args = args_;
    std::ranges::copy(operands, args.operands);
    partition_.Run(
        pool_, [&](int64_t begin, int64_t end) { body_(args, begin, end); });
    return absl::OkStatus();
  }

 private:
  ThreadPool& pool_;
  const HostKernel body_;
  const KernelArgs args_;
  const Partition partition_;
};

}  // namespace

absl::Status CpuStream::Record(DeviceEvent& event) {
  event.SetDefinedStatus(absl::OkStatus());
  return absl::OkStatus();
}

Ref<internal::AsyncValue> CpuStream::Drain() {
  return internal::ResolvedValue();
}

absl::Status CpuStream::Copy(const internal::CopyOp& copy) {
  CopyBytes(&device().backend(), copy.to.data, copy.from.data, copy.size);
  return absl::OkStatus();
}

absl::Status CpuStream::Fill(void* data, size_t size, uint32_t pattern) {
  if (internal::IsBytePattern(pattern)) {
    std::memset(data, static_cast<uint8_t>(pattern), size);
  } else {
    std::fill_n(static_cast<uint32_t*>(data), size / sizeof(pattern), pattern);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<StreamOperation>> CpuStream::PrepareKernel(
    const Kernel& kernel, const KernelCall& call) {
  if (kernel.host == nullptr) {
    return internal::InvalidArgument("the kernel has no host form, which ",
                                     device().name(), " needs");
  }
  return std::make_unique<KernelOperation>(device().backend().device_workers(),
                                           kernel);
}

absl::Status CpuStream::CallForeign(const internal::ForeignCall& call) {
  return call.call(nullptr);
}

}  // namespace sluice::cpu
