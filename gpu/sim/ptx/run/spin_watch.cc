#include "sluice/gpu/sim/ptx/run/spin_watch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/hash/hash.h"

namespace sluice::sim::ptx {
namespace {

// For each runnable warp, before the first round.
constexpr int64_t kIdleTurns = 16;

size_t HashOfWarp(const Warp& warp) {
  size_t hash = 0;
  for (const Path& path : warp.paths) {
    // The order of the paths means nothing.
    size_t own = absl::HashOf(path.pc, path.lanes, path.is_waiting);
    for (const Frame* frame = path.frame; frame; frame = frame->caller) {
      own = absl::HashOf(own, frame->call_pc,
                         std::string_view(reinterpret_cast<const char*>(
                                              frame->registers.data()),
                                          frame->function->register_bytes));
    }
    hash += own;
  }
  return hash;
}

}  // namespace

void SpinWatch::Reset() {
  changes_ = state_.changes;
  idle_turns_ = 0;
  if (round_end_ != 0) sightings_.clear();
  round_end_ = 0;
}

bool SpinWatch::AllRecur() const {
  return std::ranges::all_of(
             state_.runnable,
             [&](const Warp* warp) { return sightings_.contains(warp); }) &&
         std::ranges::all_of(sightings_, [](const auto& entry) {
           return entry.second.has_recurred;
         });
}

bool SpinWatch::AfterTurn(const Warp& warp) {
  if (state_.changes != changes_) {
    Reset();
    return false;
  }
  ++idle_turns_;
  if (round_end_ == 0) {
    if (idle_turns_ > kIdleTurns * std::ssize(state_.runnable)) {
      round_end_ = 2 * idle_turns_;
    }
    return false;
  }
  const auto [entry, is_new] = sightings_.try_emplace(&warp);
  Sighting& sighting = entry->second;
  if (is_new) {
    sighting.hash = HashOfWarp(warp);
  } else if (!sighting.has_recurred) {
    sighting.has_recurred = sighting.hash == HashOfWarp(warp);
  }
  if (idle_turns_ < round_end_) return false;
  const bool is_stuck = AllRecur();
  sightings_.clear();
  round_end_ *= 2;
  return is_stuck;
}

}  // namespace sluice::sim::ptx
