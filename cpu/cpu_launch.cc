// Kernels that a program carries, on the CPU.

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "sluice/cpu/cpu_stream.h"
#include "sluice/cpu/partition.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/kernels/code/host_launch.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::cpu {
namespace {

using internal::LaunchConfig;
using internal::LaunchParameter;
using internal::StreamOperation;
using internal::ThreadPool;

// Unlike a Partition, it cuts anywhere: one block may be a great deal of work.
int64_t CountParts(const LaunchConfig& config, int threads) {
  if (threads == 1) return 1;
  double cost = config.cost;
  if (cost == 0) {
    // A kernel does at least a little for each thread and each word.
    cost = 4.0 * config.block_count() * config.block_threads();
    for (const LaunchParameter& parameter : config.parameters) {
      cost += parameter.size / 4.0;
    }
  }
  // Several parts to a thread even out a helper that starts late.
  const int64_t most = std::min<int64_t>(config.block_count(), 4 * threads);
  return static_cast<int64_t>(std::clamp<double>(cost / kCostPerPart, 1, most));
}

class LaunchOperation final : public StreamOperation {
 public:
  LaunchOperation(ThreadPool& pool, const LaunchConfig& config,
                  code::HostLaunch launch)
      : pool_(pool),
        launch_(std::move(launch)),
        parameters_(config.parameters),
        blocks_(config.block_count()),
        parts_(CountParts(config, pool.max_threads())) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    std::array<void*, LaunchConfig::kMaxParameters> arguments;
    void** argument = arguments.data();
    void* const* operand = operands.data();
    for (const LaunchParameter& parameter : parameters_) {
      *argument++ = parameter.is_slice()
                        ? *operand++
                        : const_cast<uint64_t*>(&parameter.bits);
    }
    if (parts_ == 1) return launch_.Run(arguments.data(), 0, blocks_);

    std::mutex mutex;
    absl::Status first_error;
    pool_.ParallelFor(parts_, [&](int64_t part) {
      const absl::Status status =
          launch_.Run(arguments.data(), StartOf(part), StartOf(part + 1));
      if (status.ok()) return;
      const std::lock_guard lock(mutex);
      first_error.Update(status);
    });
    return first_error;
  }

 private:
  int64_t StartOf(int64_t part) const {
    return blocks_ / parts_ * part + std::min(part, blocks_ % parts_);
  }

  ThreadPool& pool_;
  const code::HostLaunch launch_;
  const std::vector<LaunchParameter> parameters_;
  const int64_t blocks_;
  const int64_t parts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StreamOperation>> CpuStream::PrepareLaunch(
    const LaunchConfig& config) {
  const KernelCode& forms = config.module->code;
  const bool has_host_form = code::HasHostForm(forms);
  if (!has_host_form && forms.cuda_source.empty()) {
    return internal::InvalidArgument(
        "the module has neither a host form nor CUDA source, which ",
        device().name(), " needs");
  }
  internal::Backend& backend = device().backend();
  const code::DiskCache cache(backend.options().kernel_cache_dir);
  SLUICE_ASSIGN_OR_RETURN(
      code::HostLaunch launch,
      has_host_form ? code::HostLaunch::FromHostForm(config, cache)
                    : code::HostLaunch::FromCudaSource(config, cache));
  return std::make_unique<LaunchOperation>(backend.device_workers(), config,
                                           std::move(launch));
}

}  // namespace sluice::cpu
