#include "sluice/thunks/builder/memory_planner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/thunks/builder/arena.h"

namespace sluice::internal {
namespace {

using Kind = Allocation::Kind;

// Donatable parameters that no result names yet.
class Donors {
 public:
  void Add(const Allocation& parameter, const Lifetime* lifetime) {
    if (lifetime == nullptr) {
      donors_[KeyOf(parameter, kAnyStream)].emplace(-1, &parameter);
    } else if (lifetime->stream != Lifetime::kSeveralStreams) {
      donors_[KeyOf(parameter, lifetime->stream)].emplace(
          2 * lifetime->end + (lifetime->ends_in_place ? 1 : 2), &parameter);
    }
  }

  // The one that dies last, but in time; or null.
  const Allocation* Take(const Allocation& result, const Lifetime& lifetime) {
    const int64_t needed =
        2 * lifetime.begin + (lifetime.begins_in_place ? 1 : 0);
    for (const int stream : {lifetime.stream, kAnyStream}) {
      auto& by_time = donors_[KeyOf(result, stream)];
      const auto late = by_time.upper_bound(needed);
      if (late != by_time.begin())
        return by_time.extract(std::prev(late)).mapped();
    }
    return nullptr;
  }

 private:
  using Key = std::tuple<std::string, MemoryKind, int>;
  static constexpr int kAnyStream = -2;

  static Key KeyOf(const Allocation& allocation, int stream) {
    return {allocation.shape.ToString(), allocation.memory, stream};
  }

  // Time 2n is just before thunk n, and 2n + 1 is within it, if it works in
  // place.
  std::map<Key, std::multimap<int64_t, const Allocation*>> donors_;
};

const Lifetime* Find(const Lifetimes& lifetimes, const Allocation& allocation) {
  const auto found = lifetimes.find(&allocation);
  return found == lifetimes.end() ? nullptr : &found->second;
}

std::string UnusedName(const ProgramBody& program, std::string name) {
  while (std::ranges::any_of(program.allocations, [&](const auto& allocation) {
    return allocation->name == name;
  })) {
    name += '\'';
  }
  return name;
}

}  // namespace

void AliasDonations(ProgramBody& program, const Lifetimes& lifetimes) {
  absl::flat_hash_set<const Allocation*> returned;
  for (const auto& [name, allocation] : program.results)
    returned.insert(allocation);
  Donors donors;
  std::vector<Allocation*> results;
  for (const auto& allocation : program.allocations) {
    const Lifetime* lifetime = Find(lifetimes, *allocation);
    if (allocation->kind == Kind::kResult && lifetime != nullptr) {
      results.push_back(allocation.get());
    } else if (allocation->donatable && !returned.contains(allocation.get())) {
      donors.Add(*allocation, lifetime);
    }
  }
  std::ranges::stable_sort(results, {}, [&](const Allocation* result) {
    return lifetimes.at(result).begin;
  });
  for (Allocation* result : results)
    result->home = donors.Take(*result, lifetimes.at(result));
}

void ShareTemporaries(ProgramBody& program, const Lifetimes& lifetimes) {
  struct Group {
    std::vector<Allocation*> members;
    std::vector<ArenaItem> items;
    double unshared = 0;
  };
  std::map<std::pair<MemoryKind, int>, Group> groups;
  for (const auto& allocation : program.allocations) {
    const Lifetime* lifetime = Find(lifetimes, *allocation);
    const auto size = static_cast<int64_t>(allocation->shape.byte_size());
    if (allocation->kind != Kind::kTemporary || size == 0 ||
        lifetime == nullptr || lifetime->stream == Lifetime::kSeveralStreams) {
      continue;
    }
    Group& group = groups[{allocation->memory, lifetime->stream}];
    group.members.push_back(allocation.get());
    group.items.push_back({size, *lifetime});
    group.unshared +=
        static_cast<double>(RoundUp(allocation->shape.byte_size(), kCacheLine));
  }
  for (const auto& [key, group] : groups) {
    const auto [memory, stream] = key;
    // Loading explains a program that is too large to address.
    if (group.unshared > 0x1p60) continue;
    const Arena arena = PackArena(group.items);
    if (static_cast<double>(RoundUp<size_t>(arena.size, kCacheLine)) >=
        group.unshared)
      continue;
    const std::string name = UnusedName(
        program, absl::StrCat("%", MemoryKindName(memory),
                              stream > 0 ? absl::StrCat(".", stream) : ""));
    const Allocation& home = *program.allocations.emplace_back(
        std::make_unique<Allocation>(Allocation{
            .name = name, .shape = U8({arena.size}), .memory = memory}));
    for (size_t i = 0; i < group.members.size(); ++i) {
      group.members[i]->home = &home;
      group.members[i]->home_offset = arena.offsets[i];
    }
  }
}

}  // namespace sluice::internal
