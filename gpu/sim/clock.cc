#include "sluice/gpu/sim/clock.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "sluice/runtime/base/host_order.h"

namespace sluice::sim {
namespace {

struct TimelineTable {
  struct Entry {
    bool taken = false;
    uint64_t last_tick = 0;
  };

  std::mutex mutex;
  std::vector<Entry> entries;
};

// Never destroyed: a simulator may die during static destruction.
TimelineTable& Table() {
  static absl::NoDestructor<TimelineTable> table;
  return *table;
}

}  // namespace

Timeline::Timeline() {
  TimelineTable& table = Table();
  const std::lock_guard lock(table.mutex);
  index_ =
      std::ranges::find(table.entries, false, &TimelineTable::Entry::taken) -
      table.entries.begin();
  if (index_ == table.entries.size()) table.entries.emplace_back();
  table.entries[index_].taken = true;
  last_tick_ = table.entries[index_].last_tick;
}

Timeline::~Timeline() {
  TimelineTable& table = Table();
  const std::lock_guard lock(table.mutex);
  table.entries[index_] = {.taken = false, .last_tick = last_tick_};
}

Clock Clock::OfThisThread() {
  const auto order = internal::HostOrder::Current();
  Clock clock;
  clock.ticks_.assign(order.ticks().begin(), order.ticks().end());
  return clock;
}

void Clock::TellThisThread() const {
  if (!ticks_.empty()) internal::HostOrder(ticks_).Adopt();
}

void Clock::Join(const Clock& other) {
  ticks_.resize(std::max(ticks_.size(), other.ticks_.size()));
  for (size_t i = 0; i < other.ticks_.size(); ++i) {
    ticks_[i] = std::max(ticks_[i], other.ticks_[i]);
  }
}

uint64_t Clock::Step(Timeline& timeline) {
  ticks_.resize(std::max(ticks_.size(), timeline.index() + 1));
  return ticks_[timeline.index()] = timeline.Tick();
}

}  // namespace sluice::sim
