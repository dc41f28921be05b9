#include "sluice/thunks/format/async_checker.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/interval_map.h"

namespace sluice::internal {
namespace {

using Flow = ThunkEffects::Flow;
using Starts = ProgramBody::Starts;
using Table = HostExecuteAsyncEvents;

// Adds a Start in order of position. Returns whether it is new.
bool Insert(Starts& starts, const Thunk* start) {
  const auto id = [](const Thunk* thunk) { return thunk->info().id; };
  auto* place = std::ranges::lower_bound(starts, id(start), {}, id);
  if (place != starts.end() && *place == start) return false;
  starts.insert(place, start);
  return true;
}

// What is in flight at one point, whatever the path that led there.
struct State {
  // How many calls are reading, and writing, each byte of an allocation.
  struct Claims {
    IntervalMap<int> reads;
    IntervalMap<int> writes;
  };

  // For each pair, the calls, oldest first: each is one of several Starts.
  absl::flat_hash_map<const Table*, std::vector<Starts>> calls;
  absl::flat_hash_map<const Allocation*, Claims> claims;
};

class AsyncChecker {
 public:
  explicit AsyncChecker(int64_t& budget) : budget_(budget) {}

  absl::StatusOr<ProgramBody::Pairing> Check(const ThunkSequence& thunks) && {
    SLUICE_RETURN_IF_ERROR(Follow(thunks));
    if (const Thunk* start = FirstUnmatched(State())) {
      return FailedPrecondition("thunk '", start->info().name,
                                "' is never followed by its Done");
    }
    return std::move(pairing_);
  }

 private:
  absl::Status Follow(const ThunkSequence& thunks) {
    for (const auto& thunk : thunks) {
      SLUICE_RETURN_IF_ERROR(InContext(Step(*thunk, thunk->effects()),
                                       "thunk '", thunk->info().name, "'"));
    }
    return Spend(1);
  }

  absl::Status Spend(int64_t work) {
    budget_ -= work;
    if (budget_ >= 0) return absl::OkStatus();
    return InvalidArgument(
        "its loops and asynchronous calls are too intricate to verify");
  }

  State Snapshot() {
    budget_ -= 4 * held_;
    return state_;
  }

  absl::Status Step(const Thunk& thunk, const ThunkEffects& effects) {
    SLUICE_RETURN_IF_ERROR(
        Spend(1 + std::ssize(effects.reads) + std::ssize(effects.writes)));
    if (effects.flow == Flow::kRepeat) return Repeat(effects);
    if (effects.flow == Flow::kWhile) return While(effects);
    if (effects.flow == Flow::kBranch) return Branch(effects);
    if (effects.finishes != nullptr) return Finish(thunk, *effects.finishes);
    if (effects.starts != nullptr) return Start(thunk, effects);
    SLUICE_RETURN_IF_ERROR(CheckAccesses(effects.reads, /*writes=*/false));
    return CheckAccesses(effects.writes, /*writes=*/true);
  }

  // Once a pass leaves the same calls in flight, so will all later ones.
  absl::Status Repeat(const ThunkEffects& effects) {
    if (effects.repeats == 1) return Follow(effects.bodies[0]);
    for (int64_t pass = 0; pass < effects.repeats; ++pass) {
      const State before = Snapshot();
      SLUICE_RETURN_IF_ERROR(Follow(effects.bodies[0]));
      if (state_.calls == before.calls) break;
    }
    return absl::OkStatus();
  }

  absl::Status While(const ThunkEffects& effects) {
    while (true) {
      const State entry = Snapshot();
      SLUICE_RETURN_IF_ERROR(Follow(effects.bodies[0]));
      SLUICE_RETURN_IF_ERROR(CheckAccesses(effects.reads, /*writes=*/false));
      State exit = Snapshot();
      SLUICE_RETURN_IF_ERROR(Follow(effects.bodies[1]));
      SLUICE_RETURN_IF_ERROR(Merge(entry, "the number of passes"));
      if (state_.calls == entry.calls) {
        Restore(std::move(exit));
        return absl::OkStatus();
      }
    }
  }

  absl::Status Branch(const ThunkEffects& effects) {
    SLUICE_RETURN_IF_ERROR(CheckAccesses(effects.reads, /*writes=*/false));
    const State entry = Snapshot();
    SLUICE_RETURN_IF_ERROR(Follow(effects.bodies[0]));
    for (const ThunkSequence& branch : effects.bodies.subspan(1)) {
      const State others = Snapshot();
      Restore(entry);
      SLUICE_RETURN_IF_ERROR(Follow(branch));
      SLUICE_RETURN_IF_ERROR(Merge(others, "the branch"));
    }
    return absl::OkStatus();
  }

  void Restore(State state) {
    state_ = std::move(state);
    held_ = 0;
    for (const auto& [table, calls] : state_.calls) {
      for (const Starts& starts : calls) {
        for (const Thunk* start : starts) held_ += Weight(start->effects());
      }
    }
    budget_ -= 4 * held_;
  }

  // The earliest Start of a pair that has more or fewer calls in `other`.
  const Thunk* FirstUnmatched(const State& other) const {
    const Thunk* first = nullptr;
    for (const auto& [mine, theirs] :
         {std::pair(&state_, &other), std::pair(&other, &state_)}) {
      for (const auto& [table, calls] : mine->calls) {
        const auto found = theirs->calls.find(table);
        if (found != theirs->calls.end() &&
            found->second.size() >= calls.size())
          continue;
        const Thunk* start = calls.front().front();
        if (first == nullptr || start->info().id < first->info().id)
          first = start;
      }
    }
    return first;
  }

  // Two paths meet.
  absl::Status Merge(const State& other, std::string_view cause) {
    if (const Thunk* start = FirstUnmatched(other)) {
      return FailedPrecondition("on some path '", start->info().name,
                                "' has no Done, or its Done no Start: whether "
                                "it is in flight depends on ",
                                cause);
    }
    for (const auto& [table, calls] : other.calls) {
      for (size_t i = 0; i < calls.size(); ++i) {
        for (const Thunk* start : calls[i]) {
          if (Insert(state_.calls[table][i], start)) Claim(start->effects(), 1);
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status Start(const Thunk& thunk, const ThunkEffects& effects) {
    std::vector<Starts>& calls = state_.calls[effects.starts];
    const int depth = effects.starts->depth();
    if (std::ssize(calls) == depth) {
      return FailedPrecondition("it starts call ", calls.size() + 1,
                                " before a Done, and the depth is ", depth);
    }
    SLUICE_RETURN_IF_ERROR(CheckAccesses(effects.reads, /*writes=*/false));
    // At a depth above 1, Start takes a copy and only Done writes.
    if (depth == 1)
      SLUICE_RETURN_IF_ERROR(CheckAccesses(effects.writes, /*writes=*/true));
    calls.push_back({&thunk});
    Claim(effects, 1);
    return absl::OkStatus();
  }

  absl::Status Finish(const Thunk& done, const Table& table) {
    const auto found = state_.calls.find(&table);
    if (found == state_.calls.end()) {
      return FailedPrecondition("it is a Done with no Start before it");
    }
    const Starts starts = std::move(found->second.front());
    found->second.erase(found->second.begin());
    if (found->second.empty()) state_.calls.erase(found);
    for (const Thunk* start : starts) {
      Insert(pairing_[&done], start);
      const ThunkEffects effects = start->effects();
      Claim(effects, -1);
      if (table.depth() > 1)
        SLUICE_RETURN_IF_ERROR(CheckAccesses(effects.writes, /*writes=*/true));
    }
    return absl::OkStatus();
  }

  static int64_t Weight(const ThunkEffects& start) {
    return 1 + std::ssize(start.reads) + std::ssize(start.writes);
  }

  void Claim(const ThunkEffects& start, int change) {
    held_ += change * Weight(start);
    budget_ -= Weight(start);
    if (start.starts->depth() > 1) return;
    for (const auto* slices : {&start.reads, &start.writes}) {
      for (const ShapedSlice* slice : *slices) {
        auto& [reads, writes] = state_.claims[slice->allocation];
        (slices == &start.reads ? reads : writes)
            .Update(slice->bytes(), [&](int& count) {
              --budget_;
              count += change;
              return count != 0;
            });
        if (reads.empty() && writes.empty())
          state_.claims.erase(slice->allocation);
      }
    }
  }

  absl::Status CheckAccesses(const std::vector<const ShapedSlice*>& slices,
                             bool writes) const {
    for (const ShapedSlice* slice : slices) {
      const auto found = state_.claims.find(slice->allocation);
      if (found == state_.claims.end()) continue;
      const bool being_written =
          found->second.writes.Find(slice->bytes()).has_value();
      if (being_written ||
          (writes && found->second.reads.Find(slice->bytes()))) {
        return InvalidArgument(
            "it ", writes ? "writes " : "reads ", *slice, ", which '",
            OwnerOf(*slice, being_written), "' may still be ",
            being_written ? "writing" : "reading", " until its Done");
      }
    }
    return absl::OkStatus();
  }

  std::string_view OwnerOf(const ShapedSlice& slice, bool writing) const {
    Starts owners;
    for (const auto& [table, calls] : state_.calls) {
      if (table->depth() > 1 || calls.empty()) continue;
      for (const Thunk* start : calls.front()) {
        const ThunkEffects effects = start->effects();
        for (const ShapedSlice* owned :
             writing ? effects.writes : effects.reads) {
          if (owned->Overlaps(slice)) Insert(owners, start);
        }
      }
    }
    return owners.front()->info().name;
  }

  int64_t& budget_;
  int64_t held_ = 0;  // The size of the state.
  State state_;
  ProgramBody::Pairing pairing_;
};

}  // namespace

absl::StatusOr<ProgramBody::Pairing> CheckAsyncCalls(
    const ThunkSequence& thunks, int64_t& budget) {
  return AsyncChecker(budget).Check(thunks);
}

}  // namespace sluice::internal
