#include "sluice/runtime/memory/memory_census.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/runtime/base/host_order.h"

namespace sluice::internal {
namespace {

constexpr size_t kMostGroups = 5;

struct Group {
  size_t bytes = 0;
  size_t count = 0;
};

// What is the same for all entries of a group.
std::string KindOf(const MemoryCensus::Entry& entry) {
  if (entry.shape) return entry.shape->ToString();
  return entry.allocation->origin().run_id != 0 ? "a run's temporaries"
                                                : "raw memory";
}

}  // namespace

MemoryCensus::Position MemoryCensus::Add(size_t size,
                                         const AsyncValue& allocation) {
  const std::lock_guard lock(mutex_);
  return entries_.insert(entries_.end(), Entry{size, &allocation});
}

void MemoryCensus::SetShape(Position position, const Shape& shape) {
  const std::lock_guard lock(mutex_);
  position->shape = shape;
}

void MemoryCensus::Remove(Position position) {
  const std::lock_guard lock(mutex_);
  entries_.erase(position);
}

std::string MemoryCensus::DescribeLargest() const {
  const HostOrder::Scope looking_orders_nothing;
  std::map<std::string, Group> by_kind;
  {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      const AsyncValue& allocation = *entry.allocation;
      if (!allocation.IsResolved() || !allocation.status().ok()) continue;
      Group& group = by_kind[KindOf(entry)];
      group.bytes += entry.size;
      ++group.count;
    }
  }
  std::vector<std::pair<std::string, Group>> groups(by_kind.begin(),
                                                    by_kind.end());
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) {
    return group.second.bytes;
  });
  groups.resize(std::min(groups.size(), kMostGroups));
  std::string text;
  for (const auto& [kind, group] : groups) {
    absl::StrAppend(&text, text.empty() ? "" : ", ",
                    group.count > 1 ? absl::StrCat(group.count, " of ") : "",
                    kind, " (", FormatBytes(group.bytes), ")");
  }
  return text;
}

std::string FormatBytes(size_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " bytes");
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; amount >= 1024; ++prefix) amount /= 1024;
  return absl::StrFormat("%.1f %ciB", amount, *prefix);
}

}  // namespace sluice::internal
