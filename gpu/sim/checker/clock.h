// Vector clocks, in the same coordinates as internal::HostOrder.

#ifndef SLUICE_GPU_SIM_CHECKER_CLOCK_H_
#define SLUICE_GPU_SIM_CHECKER_CLOCK_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace sluice::sim {

// A sequence of steps, each ordered after the one before: one entry of a clock.
//
// Indices are process-wide, because a thread's HostOrder outlives simulators.
// They are recycled, lowest first, to keep clocks short. Ticks keep rising from
// one owner of an index to the next, so what a clock still knows about an old
// owner says nothing about the new one. Whoever may still ask about a step must
// keep its timeline alive.
class Timeline {
 public:
  Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  size_t index() const { return index_; }
  uint64_t last_tick() const { return last_tick_; }
  uint64_t Tick() { return ++last_tick_; }

 private:
  size_t index_;
  uint64_t last_tick_;
};

// For each timeline, the last step known to come before some point.
class Clock {
 public:
  // What the calling thread knows.
  static Clock OfThisThread();

  // Adds this knowledge to the calling thread's.
  void TellThisThread() const;

  bool Knows(const Timeline& timeline, uint64_t tick) const {
    return timeline.index() < ticks_.size() && ticks_[timeline.index()] >= tick;
  }

  void Join(const Clock& other);

  // Takes the timeline's next step, and returns its tick.
  uint64_t Step(Timeline& timeline);

  absl::Span<const uint64_t> ticks() const { return ticks_; }

 private:
  std::vector<uint64_t> ticks_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_CLOCK_H_
