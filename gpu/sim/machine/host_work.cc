#include "sluice/gpu/sim/machine/host_work.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/checker/write_watch.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/runtime/base/memory_observer.h"

namespace sluice::sim {
namespace {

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

void RunOnHost(Machine& machine, const HostWork& work,
               const OperationInfo& operation, const WriteWatch& watch) {
  if (machine.profiler) {
    machine.profiler->Begin(operation.name, work.operands);
    machine.profiler->List(work.name, work.why_not_counted);
    if (work.skipped) machine.profiler->Spoil();
  }
  if (work.body == nullptr) return;
  absl::Status status;
  const absl::Span<const std::byte> changed =
      watch.Run([&] { status = work.body(); });
  if (!status.ok()) {
    machine.Report(CallFinding(Finding::Kind::kMisuse, operation,
                               absl::StrCat("failed: ", status.message()),
                               "a kernel's host form must not throw"));
  } else if (!changed.empty()) {
    machine.Report(UndeclaredWrite(machine.heap, operation, changed));
  }
}

}  // namespace

Work HostWorkOf(Machine& machine, HostWork work) {
  std::vector<internal::MemoryAccess> accesses;
  for (const Operand& operand : work.operands) {
    accesses.push_back(operand.access());
  }
  const auto shared = std::make_shared<const HostWork>(std::move(work));
  const auto declare = [accesses](AccessCheck& check) {
    check.Access(accesses, Reach::kOwnDevice);
  };
  const auto bind =
      [&machine, shared,
       accesses](const OperationRef& operation) -> std::function<void()> {
    if (shared->skipped) machine.skipped_kernels.insert(operation->info.name);
    const size_t watched = shared->pointers.empty() ? 0 : accesses.size();
    return [&machine, shared, operation,
            watch = WriteWatch(machine.heap, shared->pointers,
                               {accesses.data(), watched})] {
      RunOnHost(machine, *shared, operation->info, watch);
    };
  };
  return {declare, bind};
}

}  // namespace sluice::sim
