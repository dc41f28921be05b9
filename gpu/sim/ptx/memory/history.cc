#include "sluice/gpu/sim/ptx/memory/history.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "sluice/gpu/sim/ptx/memory/record.h"

namespace sluice::sim::ptx {
namespace {

// Two for each warp of a block.
constexpr uint32_t kLongestChain = 64;

}  // namespace

bool History::Begin(const WarpOrder& warp, int line, int kind) {
  if (bytes() > std::max(tidy_at_, 5 * usage_.touched_bytes / 2) ||
      events_.size() == kMostEvents) {
    Tidy();
    if (events_.size() > kMostEvents / 8 * 7) return false;
  }
  warp_ = &warp;
  kind_ = kind;
  current_ = events_.size() << kLaneBits;
  events_.push_back({order_.now(), static_cast<uint64_t>(line),
                     warp.block->index, warp.index,
                     static_cast<uint64_t>(kind)});
  return true;
}

inline bool History::Precedes(Record record, int lane, Effort effort) {
  const Event& event = events_[EventOf(record)];
  if (event.kind & Event::kInFlight) return false;
  const BlockOrder& block = *warp_->block;
  if (event.block == block.index &&
      (event.time < block.barrier_time ||
       (event.warp == warp_->index &&
        (LaneOf(record) == lane || event.time < warp_->sync_time)))) {
    return true;
  }
  return (warp_->lanes != nullptr || block.known != nullptr) &&
         order_.Knows(*warp_, lane,
                      {event.block, 1U << event.warp, LaneBit(LaneOf(record))},
                      event.time, effort);
}

// Whether it and the current access may be unordered.
inline bool History::Tolerates(Record record) const {
  const Event& event = events_[EventOf(record)];
  const int either = kind_ | event.kind;
  return !(either & Event::kWrites) || ((kind_ & event.kind & Event::kStrong) &&
                                        (!(either & Event::kBlockScoped) ||
                                         event.block == warp_->block->index));
}

inline bool History::Conflicts(Record record, int lane) {
  return record != 0 && !Tolerates(record) && !Precedes(record, lane);
}

// Whether the record in the column is of a strong write, and the lane follows
// an access that saw it. That access then takes its place.
bool History::FollowsObserver(Shadow::Page& page, size_t cell,
                              Shadow::Column column, int lane) {
  constexpr int kStrongWrite = Event::kStrong | Event::kWrites;
  Record& seen = page.columns[column][cell];
  if (IsWriters(seen) ||
      (events_[EventOf(seen)].kind & kStrongWrite) != kStrongWrite)
    return false;
  for (const Shadow::Column other :
       {Shadow::kFirstSample, Shadow::kSecondSample}) {
    const Record observer = page.Get(other, cell);
    // The lanes of one instruction fill the columns in the order of their
    // turns.
    if ((events_[EventOf(observer)].kind & Event::kObserves) &&
        std::pair(EventOf(observer), other) >
            std::pair(EventOf(seen), column) &&
        Precedes(observer, lane)) {
      seen = observer;
      return true;
    }
  }
  return false;
}

bool History::SeesAWriter(Record record, int lane) {
  while (IsWriters(record)) {
    const Writers& writers = writers_[record - kWritersMark];
    bool sees = writers.length >= kLongestChain;
    // Its own lane is the likeliest.
    for (Lanes left = std::rotr(writers.lanes, lane); left != 0 && !sees;
         left &= left - 1) {
      const int other = (std::countr_zero(left) + lane) % kWarpSize;
      sees = !Conflicts(WithLane(writers.first, other), lane);
    }
    if (sees) return true;
    record = writers.earlier;
  }
  return record != 0 && !Conflicts(record, lane);
}

// Among the writers of a cell; 0 if there is none.
Record History::FirstUnordered(Record record, int lane) {
  const bool is_shared_write = IsWriters(record);
  // Where copies overlap, each is added again when it lands.
  const auto is_unordered = [&](Record each) {
    return Conflicts(each, lane) &&
           !(is_shared_write &&
             (events_[EventOf(each)].kind & Event::kInFlight));
  };
  while (IsWriters(record)) {
    const Writers& writers = writers_[record - kWritersMark];
    for (Lanes left = writers.lanes; left != 0; left &= left - 1) {
      const Record each = WithLane(writers.first, std::countr_zero(left));
      if (is_unordered(each)) return each;
    }
    record = writers.earlier;
  }
  return is_unordered(record) ? record : 0;
}

Record History::AddWriter(Record record, Record mine) {
  Writers added = {mine, LaneBit(LaneOf(mine)), record, 1};
  if (IsWriters(record)) {
    Writers& head = writers_[record - kWritersMark];
    // Only this instruction can have made it, for this very cell.
    if (EventOf(head.first) == EventOf(mine)) {
      head.lanes |= added.lanes;
      return record;
    }
    added.length = std::min(head.length + 1, kLongestChain);
    if (added.length == kLongestChain) added.earlier = head.first;
  } else if (EventOf(record) == EventOf(mine)) {
    added.lanes |= LaneBit(LaneOf(record));
    added.earlier = 0;
  }
  writers_.push_back(added);
  return kWritersMark + (writers_.size() - 1);
}

inline int History::Distance(Record a, Record b) const {
  const Event& first = events_[EventOf(a)];
  const Event& second = events_[EventOf(b)];
  if (first.block != second.block) return 3;
  if (first.warp != second.warp) return 2;
  return LaneOf(a) != LaneOf(b) ? 1 : 0;
}

inline void History::Sample(Shadow& shadow, Shadow::Page& page, size_t cell,
                            Record mine) {
  using enum Shadow::Column;
  const int lane = LaneOf(mine);
  // Whether all that races with the sample races with this access too.
  const auto stands_for = [&](Record sample) {
    const int kind = events_[EventOf(sample)].kind;
    return !(kind & ~kind_ & Event::kWrites) &&
           !(kind_ & ~kind & Event::kStrong);
  };
  const Record first = page.Get(kFirstSample, cell);
  const bool follows_first =
      first != 0 && Precedes(first, lane, Effort::kQuick);
  if (first == 0 || (follows_first && stands_for(first))) {
    return shadow.Set(page, kFirstSample, cell, mine);
  }
  const Record second = page.Get(kSecondSample, cell);
  const bool follows_second =
      second != 0 && Precedes(second, lane, Effort::kQuick);
  if (second == 0 || (follows_second && stands_for(second))) {
    shadow.Set(page, kSecondSample, cell, mine);
  } else if (follows_first) {
    shadow.Set(page, kFirstSample, cell, mine);
  } else if (follows_second ||
             Distance(first, mine) > Distance(first, second) ||
             ((kind_ & Event::kObserves) &&
              (events_[EventOf(second)].kind & Event::kStrong))) {
    shadow.Set(page, kSecondSample, cell, mine);
  }
}

Conflict History::ConflictWith(Record record) const {
  if (IsWriters(record)) record = writers_[record - kWritersMark].first;
  return {events_[EventOf(record)], LaneOf(record)};
}

std::optional<Conflict> History::Read(Shadow& shadow, int64_t offset, int bytes,
                                      int lane, bool& is_written) {
  using enum Shadow::Column;
  Shadow::Page& page = shadow.PageAt(offset, std::countr_zero<unsigned>(bytes));
  const size_t first = page.CellOf(offset);
  for (size_t cell = first; cell < first + (bytes >> page.shift); ++cell) {
    const Record write = page.Get(kWrite, cell);
    if (write == 0) {
      is_written = false;
      if (page.Get(kFirstSample, cell) == 0)
        shadow.CountTouched(1 << page.shift);
    } else if (IsWriters(write)
                   ? !SeesAWriter(write, lane)
                   : Conflicts(write, lane) &&
                         !FollowsObserver(page, cell, kWrite, lane)) {
      return ConflictWith(write);
    } else {
      for (const Shadow::Column column : {kFirstSample, kSecondSample}) {
        const Record sample = page.Get(column, cell);
        if (Conflicts(sample, lane) &&
            !FollowsObserver(page, cell, column, lane)) {
          return ConflictWith(sample);
        }
      }
    }
    Sample(shadow, page, cell, current_ + lane);
  }
  return std::nullopt;
}

std::optional<Conflict> History::Write(Shadow& shadow, int64_t offset,
                                       int bytes, int lane,
                                       const std::byte* before,
                                       const std::byte* after) {
  using enum Shadow::Column;
  Shadow::Page& page = shadow.PageAt(offset, std::countr_zero<unsigned>(bytes));
  const Record mine = current_ + lane;
  const int cell_bytes = 1 << page.shift;
  size_t cell = page.CellOf(offset);
  for (int at = 0; at < bytes; at += cell_bytes, ++cell) {
    const auto repeats = [&] {
      return before != nullptr &&
             std::memcmp(before + at, after + at, cell_bytes) == 0;
    };
    const Record write = page.Get(kWrite, cell);
    if (write != 0) {
      Record unordered = FirstUnordered(write, lane);
      if (unordered != 0 && FollowsObserver(page, cell, kWrite, lane))
        unordered = 0;
      if (unordered != 0 && !repeats()) return ConflictWith(unordered);
      if (unordered != 0 ||
          (IsWriters(write) && (kind_ & Event::kInFlight) && repeats())) {
        shadow.Set(page, kWrite, cell, AddWriter(write, mine));
        continue;
      }
    } else if (page.Get(kFirstSample, cell) == 0) {
      shadow.CountTouched(cell_bytes);
    }
    for (const Shadow::Column column : {kFirstSample, kSecondSample}) {
      const Record sample = page.Get(column, cell);
      if (sample == 0) continue;
      if (Conflicts(sample, lane) &&
          !FollowsObserver(page, cell, column, lane) &&
          !((events_[EventOf(sample)].kind & Event::kWrites) && repeats())) {
        return ConflictWith(sample);
      }
    }
    for (const Shadow::Column column : {kFirstSample, kSecondSample}) {
      if (!(kind_ & Event::kStrong) && page.Get(column, cell) != 0)
        shadow.Set(page, column, cell, 0);
    }
    // Other threads' atomics tolerate this one, but not the write before it.
    if (write != 0 && (kind_ & Event::kStrong)) {
      Sample(shadow, page, cell, mine);
    } else {
      shadow.Set(page, kWrite, cell, mine);
    }
  }
  return std::nullopt;
}

void History::Land(Shadow& shadow, int64_t offset, int bytes, int lane) {
  Shadow::Page& page = shadow.PageAt(offset, std::countr_zero<unsigned>(bytes));
  const size_t first = page.CellOf(offset);
  for (size_t cell = first; cell < first + (bytes >> page.shift); ++cell) {
    const Record write = page.Get(Shadow::kWrite, cell);
    const Record mine = current_ + lane;
    shadow.Set(page, Shadow::kWrite, cell,
               IsWriters(write) ? AddWriter(write, mine) : mine);
  }
}

}  // namespace sluice::sim::ptx
