#ifndef SLUICE_RUNTIME_BASE_INTERVAL_MAP_H_
#define SLUICE_RUNTIME_BASE_INTERVAL_MAP_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

namespace sluice::internal {

// The offsets from `begin` up to `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Interval Intersect(Interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

// Gives values to disjoint intervals. Changes take amortised logarithmic time.
template <typename Value>
class IntervalMap {
 public:
  struct Piece {
    Interval interval;
    Value value;
  };

  bool empty() const { return pieces_.empty(); }

  void Assign(Interval interval, Value value) {
    if (interval.empty()) return;
    Erase(interval);
    pieces_.emplace(interval.begin, Piece{interval, std::move(value)});
  }

  void Erase(Interval interval) {
    if (interval.empty()) return;
    SplitAt(interval.begin);
    SplitAt(interval.end);
    pieces_.erase(pieces_.lower_bound(interval.begin),
                  pieces_.lower_bound(interval.end));
  }

  // Calls `change(Value&)` on each piece of `interval`, where a gap has a
  // default value, and drops those for which it returns false.
  template <typename Function>
  void Update(Interval interval, Function change) {
    if (interval.empty()) return;
    SplitAt(interval.begin);
    SplitAt(interval.end);
    auto it = pieces_.lower_bound(interval.begin);
    for (int64_t at = interval.begin; at < interval.end;) {
      if (it == pieces_.end() || it->first > at) {
        const int64_t end = it == pieces_.end()
                                ? interval.end
                                : std::min(it->first, interval.end);
        it = pieces_.emplace_hint(it, at, Piece{{at, end}, {}});
      }
      at = it->second.interval.end;
      it = change(it->second.value) ? std::next(it) : pieces_.erase(it);
    }
  }

  // The first piece inside `interval` whose value satisfies `wanted`. Pieces
  // are cut down to the interval, here and in ForEach.
  template <typename Predicate>
  std::optional<Piece> FindIf(Interval interval, Predicate wanted) const {
    for (auto it = FirstEndingAfter(interval.begin); it != pieces_.end();
         ++it) {
      const Interval common = interval.Intersect(it->second.interval);
      if (common.empty()) break;
      if (wanted(it->second.value)) return Piece{common, it->second.value};
    }
    return std::nullopt;
  }

  std::optional<Piece> Find(Interval interval) const {
    return FindIf(interval, [](const Value&) { return true; });
  }

  // Calls `visit(Interval, const Value&)`, which must not change this map.
  template <typename Visitor>
  void ForEach(Interval interval, Visitor visit) const {
    for (auto it = FirstEndingAfter(interval.begin); it != pieces_.end();
         ++it) {
      const Interval common = interval.Intersect(it->second.interval);
      if (common.empty()) break;
      visit(common, it->second.value);
    }
  }

 private:
  auto FirstEndingAfter(int64_t offset) const {
    auto it = pieces_.upper_bound(offset);
    if (it != pieces_.begin() && std::prev(it)->second.interval.end > offset)
      --it;
    return it;
  }

  void SplitAt(int64_t offset) {
    const auto next = pieces_.lower_bound(offset);
    if (next == pieces_.begin()) return;
    Piece& piece = std::prev(next)->second;
    if (piece.interval.end <= offset) return;
    pieces_.emplace_hint(next, offset,
                         Piece{{offset, piece.interval.end}, piece.value});
    piece.interval.end = offset;
  }

  std::map<int64_t, Piece> pieces_;  // By where they begin.
};

// A set of offsets.
struct Present {};
using IntervalSet = IntervalMap<Present>;

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_INTERVAL_MAP_H_
