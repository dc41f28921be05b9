#include "sluice/gpu/sim/checker/access_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/runtime/base/memory_observer.h"

namespace sluice::sim {
namespace {

using enum Finding::Kind;

// Longer than any allocation, and far from overflow.
constexpr size_t kMaxLength = size_t{1} << 62;

// Why the operation cannot touch the allocation; empty if it can.
std::string WhyUnreachable(const Allocation& allocation, Reach reach,
                           int device) {
  if (allocation.pinned) {
    return reach == Reach::kAnyDevice ? "which are host memory" : "";
  }
  if (reach == Reach::kHost ||
      (reach == Reach::kOwnDevice && allocation.device != device)) {
    return absl::StrCat("which are memory of device ", allocation.device);
  }
  return "";
}

Interval Shifted(Interval bytes, int64_t by) {
  return {bytes.begin + by, bytes.end + by};
}

// The host need not announce its writes to pinned memory, so there a byte is
// unwritten only while it holds poison.
Unwritten UnwrittenParts(Region region) {
  const Allocation& allocation = *region.allocation;
  const int64_t start = region.bytes.begin;
  Unwritten parts;
  allocation.unwritten.ForEach(region.bytes, [&](Interval part, Present) {
    if (!allocation.pinned || allocation.block->StartsWithPoison(part))
      parts.certain.push_back(Shifted(part, -start));
  });
  allocation.doubts.ForEach(
      region.bytes, [&](Interval part, const Doubt& doubt) {
        parts.doubts.push_back(
            {Shifted(part, -start), {doubt.leftover, doubt.origin - start}});
      });
  return parts;
}

}  // namespace

std::optional<Region> AccessCheck::Locate(const internal::MemoryAccess& access,
                                          Reach reach) {
  if (access.size == 0) return std::nullopt;
  const std::string_view verb = access.writes ? "writes" : "reads";
  Allocation* allocation = heap_.Find(access.data);
  if (allocation == nullptr) {
    if (reach == Reach::kHost) return std::nullopt;
    Fail(CallFinding(
        kOutOfRange, operation(),
        absl::StrCat(verb, " ", access.size, " bytes at 0x",
                     absl::Hex(reinterpret_cast<uintptr_t>(access.data)),
                     ", where the driver has allocated nothing"),
        "pass device memory that is still allocated"));
    return std::nullopt;
  }

  const int64_t begin = allocation->OffsetOf(access.data);
  const auto length = static_cast<int64_t>(std::min(access.size, kMaxLength));
  const Region region = {allocation, {begin, begin + length}};
  if (allocation->freed) {
    Fail(UseAfterFreeFinding(operation(), verb, region,
                             allocation->freed_by.get()));
  } else if (begin < 0 || region.bytes.end > allocation->size) {
    Fail(MemoryFinding(kOutOfRange, operation(), verb, region,
                       absl::StrCat("which leave its allocation of ",
                                    allocation->size, " bytes"),
                       "correct the offset or the size"));
  } else if (const auto freed = allocation->pool_frees.Find(region.bytes)) {
    Fail(UseAfterFreeFinding(operation(), verb, {allocation, freed->interval},
                             freed->value.operation.get()));
  } else if (const std::string why =
                 WhyUnreachable(*allocation, reach, operation().device);
             !why.empty()) {
    Fail(
        MemoryFinding(kOutOfRange, operation(), verb, region, why,
                      "copy the bytes to memory that the operation can reach"));
  } else {
    return region;
  }
  return std::nullopt;
}

void AccessCheck::Access(absl::Span<const internal::MemoryAccess> accesses,
                         Reach reach) {
  for (const internal::MemoryAccess& access : accesses) {
    if (access.writes) continue;
    if (const auto region = Locate(access, reach)) Read(*region);
  }
  for (const internal::MemoryAccess& access : accesses) {
    if (!access.writes) continue;
    if (const auto region = Locate(access, reach)) Write(*region);
  }
}

void AccessCheck::Read(Region region) {
  Unwritten unwritten = ReadInKernel(region);
  if (unwritten.doubts.empty()) return;
  doubtful_reads_.push_back({NameOf(region), std::move(unwritten)});
}

Unwritten AccessCheck::ReadInKernel(Region region) {
  Touch(region, /*writes=*/false);
  Unwritten unwritten = UnwrittenParts(region);
  if (unwritten.certain.empty()) return unwritten;
  Fail(MemoryFinding(
      kUnwrittenRead, operation(), "reads",
      {region.allocation, Shifted(unwritten.certain[0], region.bytes.begin)},
      "which nothing has written",
      "enqueue a write of these bytes first, or do not read them"));
  return unwritten;
}

void AccessCheck::Write(Region region) {
  Touch(region, /*writes=*/true);
  region.allocation->unwritten.Erase(region.bytes);
  region.allocation->doubts.Erase(region.bytes);
}

Unwritten AccessCheck::Update(Region region,
                              std::shared_ptr<Leftover>& leftover) {
  Unwritten unwritten = UnwrittenParts(region);
  Write(region);
  if (unwritten.empty() || region.allocation->pinned) return unwritten;
  leftover = std::make_shared<Leftover>();
  region.allocation->doubts.Assign(region.bytes,
                                   {leftover, region.bytes.begin});
  return unwritten;
}

void AccessCheck::Copy(Region from, Region to) {
  if (from.allocation == to.allocation &&
      !from.bytes.Intersect(to.bytes).empty()) {
    Fail(MemoryFinding(kMisuse, operation(), "both reads and writes",
                       {to.allocation, from.bytes.Intersect(to.bytes)},
                       "and a copy's ranges may not overlap",
                       "copy through a temporary"));
  }
  Touch(from, /*writes=*/false);
  const Unwritten unwritten = UnwrittenParts(from);
  Write(to);
  const int64_t start = to.bytes.begin;
  for (const Interval part : unwritten.certain) {
    to.allocation->unwritten.Assign(Shifted(part, start), {});
  }
  for (const auto& [part, doubt] : unwritten.doubts) {
    to.allocation->doubts.Assign(Shifted(part, start),
                                 {doubt.leftover, doubt.origin + start});
  }
}

AccessCheck::LateCheck AccessCheck::TakeLateCheck() {
  if (doubtful_reads_.empty()) return nullptr;
  return [reads = std::move(doubtful_reads_),
          reader = now_.operation]() -> std::optional<Finding> {
    for (const auto& [place, unwritten] : reads) {
      const std::vector<Interval> parts = unwritten.Resolve();
      if (!parts.empty()) {
        return LeftUnwrittenFinding(reader->info, place, parts.front());
      }
    }
    return std::nullopt;
  };
}

void AccessCheck::Fail(Finding finding) {
  if (!finding_) finding_ = std::move(finding);
}

void AccessCheck::Touch(Region region, bool writes) {
  Allocation& allocation = *region.allocation;
  order_.LogAccess(
      {allocation.id, region.bytes.begin, region.bytes.end, writes});
  if (const auto conflict =
          allocation.history.Add(now_, region.bytes, writes)) {
    Fail(RaceFinding(operation(), writes, allocation, *conflict));
  }
}

}  // namespace sluice::sim
