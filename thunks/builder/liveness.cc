#include "sluice/thunks/builder/liveness.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace sluice::internal {

// The latest Done of host work that the operation depends on.
int64_t Liveness::HeldUpBy(const Operation& operation) const {
  if (operation.waits_for_host || operation.has_side_effects) return last_done_;
  int64_t done = -1;
  for (const Access& read : operation.reads) {
    const std::optional<Uses>& uses = uses_[read.buffer];
    if (uses) done = std::max(done, uses->written_after);
  }
  for (const Access& write : operation.writes) {
    const std::optional<Uses>& uses = uses_[write.buffer];
    if (uses) done = std::max(done, uses->lifetime.held_up_by);
  }
  return done;
}

int64_t Liveness::Add(const Operation& operation) {
  const int64_t position = size();
  places_.emplace_back(current_).last = position;
  if (operation.waits_for_host) last_done_ = position;
  const int64_t done = HeldUpBy(operation);
  for (const bool writes : {false, true}) {
    for (const Access& access : writes ? operation.writes : operation.reads) {
      std::optional<Uses>& uses = uses_[access.buffer];
      const bool whole_in_place = operation.in_place && access.is_whole;
      if (!uses) {
        uses = Uses{.lifetime = {.begin = position,
                                 .end = -1,
                                 .stream = operation.stream,
                                 .begins_in_place = writes && whole_in_place,
                                 .first_held_up_by = done},
                    .first_overwrites =
                        writes && !operation.partial_writes && access.is_whole};
      }
      Lifetime& lifetime = uses->lifetime;
      lifetime.ends_in_place =
          !writes && whole_in_place &&
          (lifetime.end != position || lifetime.ends_in_place);
      lifetime.end = position;
      if (lifetime.stream != operation.stream) {
        lifetime.stream = Lifetime::kSeveralStreams;
      }
      lifetime.held_up_by = std::max(lifetime.held_up_by, done);
      if (writes) uses->written_after = done;
    }
  }
  return position;
}

void Liveness::Nest(int64_t owner, Repeats repeats,
                    absl::FunctionRef<void()> body) {
  const Place outer = current_;
  if (repeats != Repeats::kOnce) {
    current_ = {++bodies_, owner, outer.depth + 1, outer.outermost_loop};
  }
  if (repeats == Repeats::kAnyNumber && outer.outermost_loop < 0) {
    current_.outermost_loop = owner;
  }
  body();
  current_ = outer;
  places_[owner].last = size() - 1;
}

std::optional<Lifetime> Liveness::LifetimeOf(int buffer, bool escapes) const {
  const std::optional<Uses>& uses = uses_[buffer];
  if (!uses) return std::nullopt;
  Lifetime lifetime = uses->lifetime;
  // Find the operations, of one body, that hold the first use and the last. A
  // buffer that escapes is live in the outermost body.
  int64_t first = lifetime.begin;
  int64_t last = lifetime.end;
  while (places_[first].body != places_[last].body ||
         (escapes && places_[first].depth > 0)) {
    int64_t& deeper =
        places_[first].depth >= places_[last].depth ? first : last;
    deeper = places_[deeper].parent;
  }
  const bool defined_afresh = uses->first_overwrites && first == lifetime.begin;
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

}  // namespace sluice::internal
