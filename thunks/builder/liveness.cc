#include "sluice/thunks/builder/liveness.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace sluice::internal {
namespace {

using Flow = ThunkEffects::Flow;

// Where a thunk sits. A body that runs exactly once counts as part of its
// parent.
struct Place {
  const ThunkSequence* body = nullptr;
  int64_t parent = -1;  // The thunk that owns `body`.
  int depth = 0;
  int64_t outermost_loop = -1;  // Around it.
  int64_t last = 0;             // The last thunk nested in it, or itself.
};

struct Uses {
  Lifetime lifetime;  // So far, from the first use to the last.
  bool first_overwrites = false;
  int64_t written_after = -1;  // The Done that holds up its last write.
};

bool IsWhole(const ShapedSlice& slice) {
  return slice.size() == slice.allocation->shape.byte_size();
}

class Analysis {
 public:
  explicit Analysis(const ProgramBody& program) : program_(program) {
    uses_.reserve(program.allocations.size());
    Visit(program.thunks, {&program.thunks});
  }

  Lifetime LifetimeOf(const Allocation& allocation, const Uses& uses) const {
    Lifetime lifetime = uses.lifetime;
    // The thunks, of one body, that hold the first use and the last. What comes
    // from the caller or goes back to it is live in the outermost body.
    const bool escapes = allocation.kind != Allocation::Kind::kTemporary;
    int64_t first = lifetime.begin;
    int64_t last = lifetime.end;
    while (places_[first].body != places_[last].body ||
           (escapes && places_[first].depth > 0)) {
      int64_t& deeper =
          places_[first].depth >= places_[last].depth ? first : last;
      deeper = places_[deeper].parent;
    }
    const bool defined_afresh =
        uses.first_overwrites && first == lifetime.begin;
    if (const int64_t loop = places_[first].outermost_loop;
        loop >= 0 && !defined_afresh) {
      first = last = loop;
    }
    lifetime.begins_in_place &= first == lifetime.begin;
    lifetime.ends_in_place &= last == lifetime.end;
    lifetime.begin = first;
    lifetime.end = places_[last].last;
    return lifetime;
  }

  const absl::flat_hash_map<const Allocation*, Uses>& uses() const {
    return uses_;
  }

 private:
  void Visit(const ThunkSequence& thunks, const Place& place) {
    for (const auto& thunk : thunks) {
      const int64_t id = thunk->info().id;
      const ThunkEffects effects = program_.AccessesOf(*thunk);
      places_.push_back(place);
      Note(*thunk, effects);
      for (const ThunkSequence& body : effects.bodies) {
        Place inner = place;
        if (effects.flow != Flow::kRepeat || effects.repeats != 1) {
          inner = {&body, id, place.depth + 1, place.outermost_loop};
          if (effects.flow != Flow::kBranch && inner.outermost_loop < 0)
            inner.outermost_loop = id;
        }
        Visit(body, inner);
      }
      places_[id].last = std::ssize(places_) - 1;
    }
  }

  // The latest Done of host work that the thunk depends on.
  int64_t HeldUpBy(const Thunk& thunk, const ThunkEffects& effects) {
    if (effects.waits_for_host) last_done_ = thunk.info().id;
    if (effects.waits_for_host || effects.has_side_effects) return last_done_;
    int64_t done = -1;
    for (const auto* slices : {&effects.reads, &effects.writes}) {
      for (const ShapedSlice* slice : *slices) {
        const auto found = uses_.find(slice->allocation);
        if (found == uses_.end()) continue;
        const Uses& uses = found->second;
        done =
            std::max(done, slices == &effects.reads ? uses.written_after
                                                    : uses.lifetime.held_up_by);
      }
    }
    return done;
  }

  void Note(const Thunk& thunk, const ThunkEffects& effects) {
    const int64_t id = thunk.info().id;
    const int stream = thunk.info().stream;
    const int64_t done = HeldUpBy(thunk, effects);
    for (const auto* slices : {&effects.reads, &effects.writes}) {
      const bool writes = slices == &effects.writes;
      for (const ShapedSlice* slice : *slices) {
        const auto [entry, is_first] = uses_.try_emplace(slice->allocation);
        Uses& uses = entry->second;
        Lifetime& lifetime = uses.lifetime;
        const bool whole_in_place = effects.in_place && IsWhole(*slice);
        if (is_first) {
          uses.first_overwrites =
              writes && !effects.partial_writes && IsWhole(*slice);
          lifetime = {.begin = id,
                      .end = -1,
                      .stream = stream,
                      .begins_in_place = writes && whole_in_place,
                      .first_held_up_by = done};
        }
        lifetime.ends_in_place = !writes && whole_in_place &&
                                 (lifetime.end != id || lifetime.ends_in_place);
        lifetime.end = id;
        if (lifetime.stream != stream)
          lifetime.stream = Lifetime::kSeveralStreams;
        lifetime.held_up_by = std::max(lifetime.held_up_by, done);
        if (writes) uses.written_after = done;
      }
    }
  }

  const ProgramBody& program_;
  std::vector<Place> places_;  // By position.
  absl::flat_hash_map<const Allocation*, Uses> uses_;
  int64_t last_done_ = -1;
};

}  // namespace

absl::flat_hash_map<const Allocation*, Lifetime> FindLifetimes(
    const ProgramBody& program) {
  const Analysis analysis(program);
  absl::flat_hash_map<const Allocation*, Lifetime> lifetimes;
  lifetimes.reserve(analysis.uses().size());
  for (const auto& [allocation, uses] : analysis.uses()) {
    lifetimes[allocation] = analysis.LifetimeOf(*allocation, uses);
  }
  return lifetimes;
}

}  // namespace sluice::internal
