#include "sluice/gpu/sim/machine/annotator.h"

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/heap.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {
namespace {

// The part of the range that lies in a live allocation.
std::optional<Region> LivePart(Heap& heap, const void* data, size_t size) {
  Allocation* allocation = heap.Find(data);
  if (allocation == nullptr || allocation->freed) return std::nullopt;
  const int64_t begin = allocation->OffsetOf(data);
  const auto length =
      static_cast<int64_t>(std::min<size_t>(size, allocation->size));
  return Region{allocation,
                allocation->whole().Intersect({begin, begin + length})};
}

Moment AddHostOperation(Machine& machine, std::string_view name) {
  Moment now = machine.order.AddToHost(
      {.name = std::string(name), .host_thread = machine.ThisThread().number},
      Clock::OfThisThread());
  now.clock.TellThisThread();
  return now;
}

}  // namespace

void Annotator::NameStream(CUstream stream, std::string_view name) {
  const std::lock_guard lock(machine_->mutex);
  Stream* found = machine_->streams.Find(stream);
  if (found == nullptr || name.empty()) return;
  found->queue->name = name;
  if (found->queue->enqueued > 0) return;
  // The expected queue may already have gates.
  if (auto expected = machine_->expected_queues.extract(
          {found->device(), std::string(name)})) {
    found->queue = std::move(expected.mapped());
  }
}

void Annotator::ExpectStream(CUdevice device, std::string_view name) {
  const std::lock_guard lock(machine_->mutex);
  machine_->expected_queues.try_emplace(
      {device, std::string(name)},
      machine_->scheduler.MakeQueue(device, std::string(name)));
}

void Annotator::DescribeLaunch(
    HostKernel host_form, absl::Span<const internal::MemoryAccess> accesses,
    gpu::Outputs outputs) {
  DescribeCarriedLaunch(ModelKernel(host_form, accesses, outputs));
}

absl::StatusOr<std::shared_ptr<const gpu::LaunchModel>> Annotator::ModelLaunch(
    CUfunction function, const internal::LaunchConfig& config,
    const std::string& cache_folder) {
  std::unique_lock lock(machine_->mutex);
  const Function* found = machine_->functions.Find(function);
  if (found == nullptr) return absl::InternalError("the kernel is not loaded");
  const DeviceKernel kernel = found->kernel;
  lock.unlock();
  return ModelCarriedKernel(kernel, config, cache_folder);
}

void Annotator::DescribeCarriedLaunch(
    std::shared_ptr<const gpu::LaunchModel> model) {
  const std::lock_guard lock(machine_->mutex);
  machine_->ThisThread().next_launch = std::move(model);
}

std::string Annotator::ExplainError() {
  const std::lock_guard lock(machine_->mutex);
  return machine_->findings.empty()
             ? std::exchange(machine_->ThisThread().refusal, "")
             : machine_->findings.front().message;
}

void Annotator::NameWork(std::string_view name) {
  const std::lock_guard lock(machine_->mutex);
  machine_->ThisThread().work_name = name;
}

void Annotator::OnEnterBody(int64_t thunk, int body) {
  const std::lock_guard lock(machine_->mutex);
  machine_->entered_bodies.emplace(thunk, body);
}

void Annotator::NameMemory(const void* data, size_t size,
                           std::string_view name) {
  const std::lock_guard lock(machine_->mutex);
  if (const auto region = LivePart(machine_->heap, data, size)) {
    region->allocation->names.Assign(region->bytes,
                                     {std::string(name), region->bytes.begin});
  }
}

absl::Status Annotator::OnHostAccess(
    std::string_view name, absl::Span<const internal::MemoryAccess> accesses) {
  Machine& machine = *machine_;
  const std::lock_guard lock(machine.mutex);
  const auto is_simulated = [&](const internal::MemoryAccess& access) {
    return access.size > 0 && machine.heap.Find(access.data) != nullptr;
  };
  if (!machine.failed && std::ranges::any_of(accesses, is_simulated)) {
    const Moment now = AddHostOperation(machine, name);
    AccessCheck check(machine.heap, machine.order, now);
    check.Access(accesses, Reach::kHost);
    if (std::optional<Finding>& finding = check.finding())
      machine.Report(std::move(*finding));
  }
  if (machine.findings.empty()) return absl::OkStatus();
  return absl::InternalError(machine.findings.front().message);
}

void Annotator::OnPoolAllocate(void* data, size_t size) {
  const std::lock_guard lock(machine_->mutex);
  const std::optional<Region> region = LivePart(machine_->heap, data, size);
  if (!region) return;
  Allocation& allocation = *region->allocation;
  allocation.pool_frees.ForEach(
      region->bytes,
      [](Interval, const Moment& free) { free.clock.TellThisThread(); });
  allocation.pool_frees.Erase(region->bytes);
  allocation.names.Erase(region->bytes);
  allocation.unwritten.Assign(region->bytes, {});
}

void Annotator::OnPoolFree(void* data, size_t size) {
  Machine& machine = *machine_;
  const std::lock_guard lock(machine.mutex);
  if (machine.failed || size == 0 || machine.heap.Find(data) == nullptr) return;
  const Moment now = AddHostOperation(machine, "return to the pinned pool");
  AccessCheck check(machine.heap, machine.order, now);
  const std::optional<Region> region =
      check.Locate({data, size, /*writes=*/true}, Reach::kHost);
  if (region) check.Claim(*region);
  if (std::optional<Finding>& finding = check.finding()) {
    machine.Report(std::move(*finding));
  } else if (region) {
    region->allocation->pool_frees.Assign(region->bytes, now);
    region->allocation->block->Poison(region->bytes);
  }
}

}  // namespace sluice::sim
