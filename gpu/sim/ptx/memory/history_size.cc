// The part of History that keeps it small.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/ptx/memory/history.h"
#include "sluice/gpu/sim/ptx/memory/record.h"

namespace sluice::sim::ptx {

int64_t History::bytes() const {
  return usage_.bytes + std::ssize(events_) * int64_t{sizeof(Event)} +
         std::ssize(writers_) * int64_t{sizeof(Writers)};
}

int64_t History::peak_bytes() const { return std::max(peak_bytes_, bytes()); }

// Drops the events that no record names, and packs the cold pages. The rest
// keep their order, so that runs of records stay runs.
void History::Tidy() {
  peak_bytes_ = peak_bytes();
  std::vector<uint32_t> new_event(events_.size());
  std::vector<uint32_t> new_writers(writers_.size());
  const auto mark = [&](Record record) {
    (IsWriters(record) ? new_writers[record - kWritersMark]
                       : new_event[EventOf(record)]) = 1;
  };
  for (Shadow& shadow : shadows_) {
    shadow.Sweep(
        [&](std::vector<Record>& cells) { std::ranges::for_each(cells, mark); },
        /*packs=*/false);
  }
  for (size_t i = writers_.size(); i-- > 0;) {
    if (new_writers[i] == 0) continue;
    mark(writers_[i].first);
    mark(writers_[i].earlier);
  }
  mark(0);
  const auto compact = [](auto& items, std::vector<uint32_t>& places) {
    uint32_t kept = 0;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] == 0) continue;
      items[kept] = items[i];
      places[i] = kept++;
    }
    items.resize(kept);
  };
  compact(events_, new_event);
  compact(writers_, new_writers);
  const auto move = [&](Record& record) {
    record = IsWriters(record)
                 ? kWritersMark + new_writers[record - kWritersMark]
                 : (new_event[EventOf(record)] << kLaneBits) + LaneOf(record);
  };
  for (Writers& writers : writers_) {
    move(writers.first);
    move(writers.earlier);
  }
  for (Shadow& shadow : shadows_) {
    shadow.Sweep(
        [&](std::vector<Record>& cells) { std::ranges::for_each(cells, move); },
        /*packs=*/true);
  }
  // If it grew by unpacking, those pages were not cold, and need longer to show
  // it.
  if (std::exchange(usage_.unpacked_bytes, 0) > slack_ / 2) slack_ *= 2;
  tidy_at_ = bytes() + std::max(bytes() / 8, slack_);
}

}  // namespace sluice::sim::ptx
