#include "sluice/gpu/sim/checker/reports.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/checker/access_history.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/finding.h"

namespace sluice::sim {
namespace {

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", text, "\"");
}

std::string Place(const OperationInfo& operation) {
  if (operation.on_host())
    return absl::StrCat("host thread ", operation.host_thread);
  return absl::StrCat("stream ", Quoted(operation.stream), " of device ",
                      operation.device);
}

std::string Title(const OperationInfo& operation) {
  if (operation.name == operation.call) return operation.call;
  if (operation.call.empty()) return Quoted(operation.name);
  return absl::StrCat(Quoted(operation.name), " (", operation.call, ")");
}

std::string Unnamed(const Allocation& allocation) {
  return absl::StrCat(allocation.pinned ? "pinned" : "device", " allocation ",
                      allocation.id);
}

// Fills in the buffer and its bytes, and returns them as text.
std::string Locate(Finding& finding, Region region) {
  const Allocation& allocation = *region.allocation;
  Interval bytes = region.bytes;
  int64_t origin = 0;
  finding.buffer = Unnamed(allocation);
  std::string text = finding.buffer;
  // Bytes that overrun the allocation are told in terms of the nearest name.
  const int64_t first =
      std::clamp<int64_t>(bytes.begin, 0, allocation.size - 1);
  if (const auto name =
          allocation.names.Find({first, std::max(bytes.end, first + 1)})) {
    if (bytes.begin >= 0 && bytes.end <= allocation.size)
      bytes = name->interval;
    origin = name->value.origin;
    finding.buffer = name->value.text;
    text = Quoted(finding.buffer);
  }
  finding.begin = bytes.begin - origin;
  finding.end = bytes.end - origin;
  return absl::StrCat("bytes [", finding.begin, ", ", finding.end, ") of ",
                      text);
}

std::string_view AccessNoun(const OperationInfo& operation, bool writes) {
  if (operation.call == "cuMemAllocFromPoolAsync") return "allocated";
  if (operation.call.starts_with("cuMemFree")) return "freed";
  return writes ? "written" : "read";
}

std::string RaceFix(const OperationInfo& earlier, const OperationInfo& later) {
  if (earlier.on_host()) {
    return absl::StrCat("enqueue ", Title(later), " only once ", Title(earlier),
                        " is known to have finished");
  }
  return absl::StrCat("before ", Title(later), ", make ",
                      later.on_host() ? "the host" : Place(later),
                      " wait for an event recorded on ", Place(earlier),
                      " after ", Title(earlier));
}

}  // namespace

std::string Describe(const OperationInfo& operation) {
  return absl::StrCat(Title(operation), " on ", Place(operation));
}

std::string BufferName(Region region) {
  Finding finding;
  Locate(finding, region);
  return finding.buffer;
}

NamedPlace NameOf(Region region) {
  const Allocation& allocation = *region.allocation;
  const int64_t begin = region.bytes.begin;
  if (const auto name = allocation.names.Find({begin, begin + 1})) {
    return {name->value.text, Quoted(name->value.text),
            begin - name->value.origin};
  }
  const std::string buffer = Unnamed(allocation);
  return {buffer, buffer, begin};
}

Finding LeftUnwrittenFinding(const OperationInfo& operation,
                             const NamedPlace& place, Interval bytes) {
  const int64_t begin = place.offset + bytes.begin;
  const int64_t end = place.offset + bytes.end;
  Finding finding = CallFinding(
      Finding::Kind::kUnwrittenRead, operation,
      absl::StrCat("reads bytes [", begin, ", ", end, ") of ", place.text,
                   ", which nothing has written"),
      "make the kernel that updates these bytes write them, or enqueue a write "
      "before it");
  finding.buffer = place.buffer;
  finding.begin = begin;
  finding.end = end;
  return finding;
}

Finding CallFinding(Finding::Kind kind, const OperationInfo& operation,
                    std::string_view problem, std::string_view fix) {
  return {.kind = kind,
          .message = absl::StrCat(KindName(kind), ": ", Describe(operation),
                                  " ", problem),
          .operation = operation,
          .fix = std::string(fix)};
}

Finding MemoryFinding(Finding::Kind kind, const OperationInfo& operation,
                      std::string_view verb, Region region,
                      std::string_view problem, std::string_view fix) {
  Finding finding = CallFinding(kind, operation, verb, fix);
  const std::string bytes = Locate(finding, region);
  absl::StrAppend(&finding.message, " ", bytes, ", ", problem);
  return finding;
}

Finding RaceFinding(const OperationInfo& operation, bool writes,
                    Allocation& allocation, const Conflict& conflict) {
  const OperationInfo& earlier = conflict.earlier->info;
  Finding finding = {.kind = Finding::Kind::kRace,
                     .operation = operation,
                     .earlier = earlier,
                     .fix = RaceFix(earlier, operation)};
  const std::string bytes = Locate(finding, {&allocation, conflict.bytes});
  finding.message = absl::StrCat(
      "race: nothing orders two accesses to ", bytes, "\n  ",
      AccessNoun(earlier, conflict.earlier_writes), " by ", Describe(earlier),
      "\n  ", AccessNoun(operation, writes), " by ", Describe(operation));
  return finding;
}

Finding UseAfterFreeFinding(const OperationInfo& operation,
                            std::string_view verb, Region region,
                            const Operation* free) {
  Finding finding =
      MemoryFinding(Finding::Kind::kUseAfterFree, operation, verb, region,
                    "which are already freed",
                    "free the memory once, after its last use is enqueued");
  if (free != nullptr) {
    finding.earlier = free->info;
    absl::StrAppend(&finding.message, "\n  freed by ", Describe(free->info));
  }
  return finding;
}

void Finish(Finding& finding, uint64_t seed) {
  finding.seed = seed;
  absl::StrAppend(&finding.message, "\n  fix: ", finding.fix,
                  "\n  seed: ", seed);
}

}  // namespace sluice::sim
