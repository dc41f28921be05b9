#include "sluice/thunks/builder/arena.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <queue>
#include <set>
#include <utility>
#include <vector>

#include "sluice/runtime/base/size_class.h"

namespace sluice::internal {
namespace {

// This bounds the time that one careful packing takes.
constexpr int64_t kMostComparisons = int64_t{1} << 25;

// A GPU reads large arrays fastest from multiples of 256.
int64_t AlignmentFor(const std::vector<ArenaItem>& items) {
  return std::ranges::all_of(
             items, [](const ArenaItem& item) { return item.size < 4096; })
             ? kCacheLine
             : 256;
}

class FreeList {
 public:
  bool empty() const { return by_offset_.empty(); }

  void Add(int64_t offset, int64_t size) {
    if (const auto next = by_offset_.find(offset + size);
        next != by_offset_.end()) {
      size += Remove(next->first);
    }
    if (const std::optional<int64_t> previous = BlockEndingAt(offset)) {
      size += Remove(*previous);
      offset = *previous;
    }
    by_offset_[offset] = size;
    by_size_.emplace(size, offset);
  }

  void AddAll(const FreeList& other) {
    for (const auto& [offset, size] : other.by_offset_) Add(offset, size);
  }

  // From the smallest block that is large enough.
  std::optional<int64_t> Take(int64_t size) {
    const auto found = by_size_.lower_bound({size, 0});
    if (found == by_size_.end()) return std::nullopt;
    const auto [available, offset] = *found;
    Remove(offset);
    if (available > size) Add(offset + size, available - size);
    return offset;
  }

  std::optional<int64_t> BlockEndingAt(int64_t end) const {
    const auto next = by_offset_.lower_bound(end);
    if (next == by_offset_.begin()) return std::nullopt;
    const auto [offset, size] = *std::prev(next);
    return offset + size == end ? std::optional(offset) : std::nullopt;
  }

  // Returns the block's size.
  int64_t Remove(int64_t offset) {
    const int64_t size = by_offset_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

 private:
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// Free memory, kept apart by the Done that holds up its last user.
class Pools {
 public:
  void Free(int64_t offset, int64_t size, int64_t held_up_by) {
    // A Done that far back has probably finished.
    constexpr size_t kMaxPools = 16;
    pools_[held_up_by].Add(offset, size);
    if (pools_.size() <= kMaxPools) return;
    const auto oldest = pools_.upper_bound(-1);
    pools_[-1].AddAll(oldest->second);
    pools_.erase(oldest);
  }

  int64_t Allocate(int64_t size, int64_t held_up_by) {
    const auto usable =
        std::make_reverse_iterator(pools_.upper_bound(held_up_by));
    for (auto pool = usable; pool != pools_.rend(); ++pool) {
      if (const std::optional<int64_t> offset = pool->second.Take(size))
        return *offset;
    }
    int64_t offset = end_;
    for (auto pool = usable; pool != pools_.rend(); ++pool) {
      if (const std::optional<int64_t> last =
              pool->second.BlockEndingAt(end_)) {
        pool->second.Remove(offset = *last);
      }
    }
    end_ = offset + size;
    return offset;
  }

 private:
  std::map<int64_t, FreeList> pools_;
  int64_t end_ = 0;
};

Arena PackInTimeOrder(const std::vector<ArenaItem>& items, bool minds_dones) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::pair(items[i].lifetime.begin, -items[i].size);
  });
  Arena arena = {0, std::vector<int64_t>(items.size())};
  const int64_t alignment = AlignmentFor(items);
  Pools pools;
  std::set<std::pair<int64_t, size_t>> live;  // By their ends.
  for (const size_t i : order) {
    const auto& [size, lifetime] = items[i];
    while (!live.empty() && live.begin()->first < lifetime.begin) {
      const size_t dead = live.extract(live.begin()).value().second;
      pools.Free(arena.offsets[dead], RoundUp(items[dead].size, alignment),
                 minds_dones ? items[dead].lifetime.held_up_by : -1);
    }
    arena.offsets[i] =
        pools.Allocate(RoundUp(size, alignment), lifetime.first_held_up_by);
    arena.size = std::max(arena.size, arena.offsets[i] + size);
    live.emplace(lifetime.end, i);
  }
  return arena;
}

// The items that have a place, for finding those that live at some time.
class PlacedItems {
 public:
  explicit PlacedItems(const std::vector<ArenaItem>& items)
      : items_(items),
        by_begin_(items.size()),
        ranks_(items.size()),
        leaves_(std::bit_ceil(items.size())),
        last_ends_(2 * leaves_, -1) {
    std::iota(by_begin_.begin(), by_begin_.end(), 0);
    std::ranges::stable_sort(by_begin_, {},
                             [&](size_t i) { return BeginOf(i); });
    for (size_t rank = 0; rank < items.size(); ++rank)
      ranks_[by_begin_[rank]] = rank;
  }

  void Add(size_t item) {
    for (size_t node = leaves_ + ranks_[item]; node > 0; node /= 2) {
      last_ends_[node] = std::max(last_ends_[node], items_[item].lifetime.end);
    }
  }

  // Calls `visit` with each whose lifetime meets that one.
  void ForEachDuring(const Lifetime& lifetime, const auto& visit,
                     size_t node = 1) const {
    const size_t first =
        (node << (std::bit_width(leaves_) - std::bit_width(node))) - leaves_;
    if (last_ends_[node] < lifetime.begin ||
        BeginOf(by_begin_[first]) > lifetime.end)
      return;
    if (node >= leaves_) return visit(by_begin_[first]);
    ForEachDuring(lifetime, visit, 2 * node);
    ForEachDuring(lifetime, visit, 2 * node + 1);
  }

 private:
  int64_t BeginOf(size_t item) const { return items_[item].lifetime.begin; }

  const std::vector<ArenaItem>& items_;
  std::vector<size_t> by_begin_;
  std::vector<size_t> ranks_;  // By item: its position in that order.
  const size_t leaves_;
  std::vector<int64_t> last_ends_;  // A binary tree over that order.
};

// Small values cannot break up the room that large ones need. It gives up if
// too many live together.
std::optional<Arena> PackLargestFirst(const std::vector<ArenaItem>& items,
                                      bool minds_dones) {
  int64_t patience = kMostComparisons;
  const auto precedes = [&](const Lifetime& a, const Lifetime& b) {
    return a.end < b.begin &&
           (!minds_dones || a.held_up_by <= b.first_held_up_by);
  };
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::pair(-items[i].size, items[i].lifetime.begin);
  });
  Arena arena = {0, std::vector<int64_t>(items.size())};
  const int64_t alignment = AlignmentFor(items);
  PlacedItems placed(items);
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t i : order) {
    const auto& [size, lifetime] = items[i];
    taken.clear();
    placed.ForEachDuring(minds_dones ? Lifetime{0, INT64_MAX} : lifetime,
                         [&](size_t j) {
                           --patience;
                           if (precedes(items[j].lifetime, lifetime) ||
                               precedes(lifetime, items[j].lifetime))
                             return;
                           taken.emplace_back(arena.offsets[j],
                                              arena.offsets[j] + items[j].size);
                         });
    if (patience < 0) return std::nullopt;
    std::ranges::sort(taken);
    int64_t& offset = arena.offsets[i];
    for (const auto& [begin, end] : taken) {
      if (begin >= offset + size) break;
      offset = std::max(offset, RoundUp(end, alignment));
    }
    placed.Add(i);
    arena.size = std::max(arena.size, offset + size);
  }
  return arena;
}

Arena Pack(const std::vector<ArenaItem>& items, bool minds_dones) {
  Arena quick = PackInTimeOrder(items, minds_dones);
  const std::optional<Arena> careful = PackLargestFirst(items, minds_dones);
  return careful && careful->size < quick.size ? *careful : quick;
}

}  // namespace

Arena PackArena(const std::vector<ArenaItem>& items, bool tightly) {
  Arena tight = Pack(items, /*minds_dones=*/false);
  if (tightly || std::ranges::all_of(items, [](const ArenaItem& item) {
        return item.lifetime.held_up_by < 0;
      })) {
    return tight;
  }
  Arena loose = Pack(items, /*minds_dones=*/true);
  const int64_t slack = std::max(tight.size / 8, int64_t{16} << 20);
  return loose.size <= tight.size + slack ? loose : tight;
}

}  // namespace sluice::internal
