// Launches. Device code is never run: its model is.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/checker/write_watch.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/launch/launch_limits.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

bool IsValidGrid(unsigned x, unsigned y, unsigned z) {
  return x > 0 && y > 0 && z > 0 && x <= kMaxGridX && y <= kMaxGridYZ &&
         z <= kMaxGridYZ;
}

bool IsValidBlock(unsigned x, unsigned y, unsigned z) {
  return x > 0 && y > 0 && z > 0 && z <= kMaxBlockZ &&
         uint64_t{x} * y <= kMaxBlockThreads / z;
}

Finding UndeclaredWrite(Heap& heap, const OperationInfo& launch,
                        absl::Span<const std::byte> changed) {
  constexpr auto kKind = Finding::Kind::kUndeclaredWrite;
  constexpr std::string_view kFix =
      "declare the write, or keep the kernel within its outputs";
  Allocation* allocation = heap.Find(changed.data());
  if (allocation == nullptr)
    return CallFinding(kKind, launch, "changed freed memory", kFix);
  const int64_t begin = allocation->OffsetOf(changed.data());
  return MemoryFinding(kKind, launch, "changed",
                       {allocation, {begin, begin + std::ssize(changed)}},
                       "which it did not declare that it writes", kFix);
}

// A launch waiting in its stream.
struct QueuedKernel {
  void operator()() const {
    absl::Status status;
    const absl::Span<const std::byte> changed =
        watch.Run([&] { status = body(); });
    if (!status.ok()) {
      machine->Report(
          CallFinding(Finding::Kind::kMisuse, launch->info,
                      absl::StrCat("failed: ", status.message()),
                      "a kernel must not throw, trap or diverge at a barrier"));
    } else if (!changed.empty()) {
      machine->Report(UndeclaredWrite(machine->heap, launch->info, changed));
    }
  }

  Machine* machine;
  OperationRef launch;
  std::function<absl::Status()> body;
  WriteWatch watch;
};

Work WorkOf(Machine& machine, CUfunction function,
            const std::shared_ptr<const BoundKernel>& kernel) {
  const auto declare = [&machine, function, kernel](AccessCheck& check) {
    // A graph can outlive its code.
    if (machine.functions.Find(function) == nullptr) {
      check.Fail(
          CallFinding(Finding::Kind::kStaleHandle, check.operation(),
                      "launches a function whose module has been unloaded",
                      "unload the module after the graph's last launch"));
    }
    check.Access(kernel->accesses, Reach::kOwnDevice);
  };
  const auto bind =
      [&machine, kernel](const OperationRef& launch) -> std::function<void()> {
    if (kernel->body == nullptr) {
      machine.skipped_kernels.insert(launch->info.name);
      return nullptr;
    }
    return QueuedKernel{
        &machine, launch, kernel->body,
        WriteWatch(machine.heap, kernel->operands, kernel->accesses)};
  };
  return {declare, bind};
}

}  // namespace

CUresult LaunchKernel(Call& call, CUfunction function_handle, unsigned grid_x,
                      unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      CUstream stream_handle, void** parameters, void** extra) {
  const std::shared_ptr<const gpu::LaunchModel> model =
      std::exchange(call.thread().next_launch, nullptr);
  Stream* stream = call.FindStream(stream_handle);
  if (stream == nullptr) return kStickyError;
  Function* function =
      call.Find(call.machine().functions, function_handle, "function");
  if (function == nullptr) return kStickyError;
  if (function->device != stream->device() ||
      call.thread().device != stream->device())
    return CUDA_ERROR_INVALID_HANDLE;
  if (!IsValidGrid(grid_x, grid_y, grid_z) ||
      !IsValidBlock(block_x, block_y, block_z) ||
      block_x * block_y * block_z > function->max_threads() ||
      shared_bytes > function->max_shared_bytes || extra != nullptr) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (model == nullptr) {
    return call.Report(
        Finding::Kind::kMisuse, "launches a kernel that was not described",
        "call DescribeLaunch before each launch, on the same thread");
  }
  const auto kernel = std::make_shared<BoundKernel>();
  if (!model->Bind(parameters, *kernel)) return CUDA_ERROR_INVALID_VALUE;
  if (FuncLoad(call, function_handle) != CUDA_SUCCESS) return kStickyError;
  return call.Enqueue(*stream, WorkOf(call.machine(), function_handle, kernel));
}

}  // namespace sluice::sim
