#include "sluice/thunks/builder/memory_planner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/thunks/builder/arena.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {
namespace {

using Kind = Allocation::Kind;
using Buffers = std::vector<PlannedBuffer>;

// The donors that no result has taken yet.
class Donors {
 public:
  void Add(int index, const PlannedBuffer& donor) {
    const std::optional<Lifetime>& lifetime = donor.lifetime;
    if (!lifetime) {
      donors_[KeyOf(donor, kAnyStream)].emplace(-1, index);
    } else if (lifetime->stream != Lifetime::kSeveralStreams) {
      donors_[KeyOf(donor, lifetime->stream)].emplace(
          2 * lifetime->end + (lifetime->ends_in_place ? 1 : 2), index);
    }
  }

  // The one that dies last, but in time.
  std::optional<int> Take(const PlannedBuffer& result) {
    const Lifetime& lifetime = *result.lifetime;
    const int64_t needed =
        2 * lifetime.begin + (lifetime.begins_in_place ? 1 : 0);
    for (const int stream : {lifetime.stream, kAnyStream}) {
      auto& by_time = donors_[KeyOf(result, stream)];
      const auto late = by_time.upper_bound(needed);
      if (late != by_time.begin())
        return by_time.extract(std::prev(late)).mapped();
    }
    return std::nullopt;
  }

 private:
  using Key = std::tuple<std::string, MemoryKind, int>;
  static constexpr int kAnyStream = -2;

  static Key KeyOf(const PlannedBuffer& buffer, int stream) {
    return {buffer.shape.ToString(), buffer.memory, stream};
  }

  // Time 2n is just before operation n, and 2n + 1 is within it, if it works in
  // place.
  std::map<Key, std::multimap<int64_t, int>> donors_;
};

void AliasDonations(const Buffers& buffers, MemoryPlan& plan) {
  Donors donors;
  std::vector<int> results;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (buffers[i].kind == Kind::kResult && buffers[i].lifetime) {
      results.push_back(i);
    } else if (buffers[i].is_donor) {
      donors.Add(i, buffers[i]);
    }
  }
  std::ranges::stable_sort(results, {},
                           [&](int i) { return buffers[i].lifetime->begin; });
  for (const int i : results) plan.homes[i].donor = donors.Take(buffers[i]);
}

void ShareTemporaries(const Buffers& buffers, bool tightly, MemoryPlan& plan) {
  struct Group {
    std::vector<size_t> members;
    std::vector<ArenaItem> items;
    double unshared = 0;
  };
  std::map<std::pair<MemoryKind, int>, Group> groups;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const auto& [kind, shape, memory, is_donor, lifetime] = buffers[i];
    const size_t size = shape.byte_size();
    if (kind != Kind::kTemporary || size == 0 || !lifetime ||
        lifetime->stream == Lifetime::kSeveralStreams) {
      continue;
    }
    Group& group = groups[{memory, lifetime->stream}];
    group.members.push_back(i);
    group.items.push_back({static_cast<int64_t>(size), *lifetime});
    group.unshared += static_cast<double>(RoundUp(size, kCacheLine));
  }
  for (const auto& [key, group] : groups) {
    // Loading explains a program that is too large to address.
    if (group.unshared > 0x1p60) continue;
    const Arena arena = PackArena(group.items, tightly);
    if (static_cast<double>(RoundUp<size_t>(arena.size, kCacheLine)) >=
        group.unshared)
      continue;
    for (size_t i = 0; i < group.members.size(); ++i) {
      plan.homes[group.members[i]] = {.arena = plan.arenas.size(),
                                      .offset = arena.offsets[i]};
    }
    plan.arenas.push_back({key.first, key.second, arena.size});
  }
}

// Describes a program's thunks to the liveness analysis.
class ThunkLiveness {
 public:
  explicit ThunkLiveness(const ProgramBody& program)
      : program_(program), liveness_(program.allocations.size()) {
    for (int i = 0; const auto& allocation : program.allocations) {
      numbers_[allocation.get()] = i++;
    }
    Visit(program.thunks);
  }

  std::optional<Lifetime> LifetimeOf(const Allocation& allocation) const {
    return liveness_.LifetimeOf(numbers_.at(&allocation),
                                allocation.kind != Kind::kTemporary);
  }

 private:
  static Liveness::Repeats RepeatsOf(const ThunkEffects& effects) {
    using enum ThunkEffects::Flow;
    if (effects.flow == kBranch) return Liveness::Repeats::kAtMostOnce;
    return effects.flow == kRepeat && effects.repeats == 1
               ? Liveness::Repeats::kOnce
               : Liveness::Repeats::kAnyNumber;
  }

  std::vector<Liveness::Access> AccessesTo(
      const std::vector<const ShapedSlice*>& slices) const {
    std::vector<Liveness::Access> accesses;
    for (const ShapedSlice* slice : slices) {
      accesses.push_back(
          {numbers_.at(slice->allocation),
           slice->size() == slice->allocation->shape.byte_size()});
    }
    return accesses;
  }

  void Visit(const ThunkSequence& thunks) {
    for (const auto& thunk : thunks) {
      const ThunkEffects effects = program_.AccessesOf(*thunk);
      const int64_t position =
          liveness_.Add({.reads = AccessesTo(effects.reads),
                         .writes = AccessesTo(effects.writes),
                         .stream = thunk->info().stream,
                         .in_place = effects.in_place,
                         .partial_writes = effects.partial_writes,
                         .has_side_effects = effects.has_side_effects,
                         .waits_for_host = effects.waits_for_host});
      for (const ThunkSequence& body : effects.bodies) {
        liveness_.Nest(position, RepeatsOf(effects), [&] { Visit(body); });
      }
    }
  }

  const ProgramBody& program_;
  Liveness liveness_;
  absl::flat_hash_map<const Allocation*, int> numbers_;
};

Buffers BuffersOf(const ProgramBody& program) {
  absl::flat_hash_set<const Allocation*> returned;
  for (const auto& result : program.results) returned.insert(result.allocation);
  const ThunkLiveness liveness(program);
  Buffers buffers;
  buffers.reserve(program.allocations.size());
  for (const auto& allocation : program.allocations) {
    buffers.push_back(
        {allocation->kind, allocation->shape, allocation->memory,
         allocation->donatable && !returned.contains(allocation.get()),
         liveness.LifetimeOf(*allocation)});
  }
  return buffers;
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

MemoryPlan PlanMemory(const Buffers& buffers, const BuildOptions& options) {
  MemoryPlan plan = {.homes = std::vector<MemoryPlan::Home>(buffers.size())};
  if (options.alias_donations) AliasDonations(buffers, plan);
  if (options.share_temporaries)
    ShareTemporaries(buffers, options.pack_tightly, plan);
  return plan;
}

void ShareMemory(ProgramBody& program, const BuildOptions& options) {
  const MemoryPlan plan = PlanMemory(BuffersOf(program), options);
  auto& allocations = program.allocations;
  const size_t first_arena = allocations.size();
  for (const auto& [memory, stream, size] : plan.arenas) {
    const std::string name = UnusedName(
        program, absl::StrCat("%", MemoryKindName(memory),
                              stream > 0 ? absl::StrCat(".", stream) : ""));
    allocations.push_back(std::make_unique<Allocation>(
        Allocation{.name = name, .shape = U8({size}), .memory = memory}));
  }
  for (size_t i = 0; i < first_arena; ++i) {
    const auto& [donor, arena, offset] = plan.homes[i];
    if (!donor && !arena) continue;
    allocations[i]->home =
        allocations[donor ? *donor : first_arena + *arena].get();
    allocations[i]->home_offset = offset;
  }
}

}  // namespace sluice::internal
