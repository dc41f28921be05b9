#include "sluice/gpu/sim/ptx/memory/thread_order.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/types/span.h"

namespace sluice::sim::ptx {
namespace {

// What the lanes know, but for what a new fact about `threads` makes redundant.
Knowledge KnownBy(const WarpOrder& warp, Lanes lanes,
                  const ThreadSet& threads) {
  Knowledge all;
  if (warp.lanes == nullptr) return all;
  const Fact* last = nullptr;
  ForEachLane(lanes, [&](int lane) {
    const Knowledge& known = (*warp.lanes)[lane].known;
    if (known == nullptr || known.get() == last ||
        threads.Includes(known->reach)) {
      return;
    }
    last = known.get();
    all = Join(std::move(all), known);
  });
  return all;
}

void Release(Releases& releases, const std::byte* address,
             const Knowledge& released, bool continues) {
  if (released != nullptr) {
    Knowledge& there = releases[address];
    if (!continues) there = nullptr;
    there = Join(std::move(there), released);
  } else if (!continues && !releases.empty()) {
    releases.erase(address);
  }
}

}  // namespace

bool ThreadOrder::Knows(const WarpOrder& warp, int lane,
                        const ThreadSet& thread, uint64_t when, Effort effort) {
  return (warp.lanes != nullptr &&
          index_.Covers((*warp.lanes)[lane].known, thread, when, effort)) ||
         index_.Covers(warp.block->known, thread, when, effort);
}

void ThreadOrder::SyncBlock(absl::Span<WarpOrder* const> warps) {
  BlockOrder& block = *warps[0]->block;
  block.barrier_time = ++now_;
  for (WarpOrder* warp : warps) {
    if (warp->lanes == nullptr) continue;
    block.known =
        Join(std::move(block.known),
             KnownBy(*warp, kAllLanes, {block.index, UINT32_MAX, kAllLanes}));
    for (WarpOrder::Lane& lane : *warp->lanes) lane.known = nullptr;
  }
}

Knowledge ThreadOrder::Arrive(WarpOrder& warp) {
  const ThreadSet threads = {warp.block->index, 1U << warp.index, kAllLanes};
  return std::make_shared<Fact>(threads, ++now_,
                                KnownBy(warp, kAllLanes, threads), nullptr);
}

// The arrivals include the warp's own.
void ThreadOrder::Depart(WarpOrder& warp, const Knowledge& arrivals) {
  for (int lane = 0; lane < kWarpSize; ++lane) warp.lane(lane).known = arrivals;
}

void ThreadOrder::SyncLanes(WarpOrder& warp, Lanes lanes, bool is_whole) {
  const ThreadSet threads = {warp.block->index, 1U << warp.index,
                             is_whole ? kAllLanes : lanes};
  Knowledge known = KnownBy(warp, lanes, threads);
  if (is_whole) {
    warp.sync_time = ++now_;
    if (warp.lanes == nullptr) return;
  } else {
    known = std::make_shared<Fact>(threads, ++now_, std::move(known), nullptr);
  }
  ForEachLane(lanes, [&](int lane) { warp.lane(lane).known = known; });
}

Knowledge ThreadOrder::Snapshot(WarpOrder& warp, int lane) {
  const BlockOrder& block = *warp.block;
  ThreadSet threads = {block.index, UINT32_MAX, kAllLanes};
  Knowledge shared = block.known;
  if (block.barrier_time > 0) {
    shared = std::make_shared<Fact>(threads, block.barrier_time,
                                    std::move(shared), nullptr);
  }
  threads.warps = 1U << warp.index;
  if (warp.sync_time > block.barrier_time) {
    shared = std::make_shared<Fact>(threads, warp.sync_time, std::move(shared),
                                    nullptr);
  }
  threads.lanes = LaneBit(lane);
  return std::make_shared<Fact>(threads, ++now_, std::move(shared),
                                warp.lane(lane).known);
}

void ThreadOrder::Fence(WarpOrder& warp, Lanes lanes, bool beyond_block) {
  ForEachLane(lanes, [&](int number) {
    WarpOrder::Lane& lane = warp.lane(number);
    for (int scope = 0; scope <= int{beyond_block}; ++scope) {
      lane.known = Join(std::move(lane.known),
                        std::exchange(lane.observed[scope], nullptr));
    }
    lane.fenced[0] = Snapshot(warp, number);
    if (beyond_block) lane.fenced[1] = lane.fenced[0];
  });
}

void ThreadOrder::Observe(WarpOrder& warp, int lane, const std::byte* address,
                          const Access& access, bool is_atomic) {
  for (int scope = 0; scope <= int{!access.is_block_scoped}; ++scope) {
    const Releases& releases = scope == 0 ? warp.block->releases : releases_;
    if (releases.empty()) continue;
    const auto found = releases.find(address);
    if (found == releases.end()) continue;
    WarpOrder::Lane& state = warp.lane(lane);
    // The memory model wants a fence after the atomic too. But CUDA's own guide
    // counts finished blocks with one fence, before it, and so does much code.
    const bool acquires = access.acquires || (is_atomic && access.observes &&
                                              state.fenced[scope] != nullptr);
    Knowledge& learned = acquires ? state.known : state.observed[scope];
    learned = Join(std::move(learned), found->second);
  }
}

void ThreadOrder::Publish(WarpOrder& warp, int lane, const std::byte* address,
                          const Access& access, bool is_shared,
                          bool continues) {
  std::array<Knowledge, 2> released;
  if (access.releases) {
    released.fill(Snapshot(warp, lane));
  } else if (warp.lanes != nullptr) {
    released = warp.lane(lane).fenced;
  }
  const bool stays_in_block = is_shared || access.is_block_scoped;
  Release(warp.block->releases, address, released[0], continues);
  if (!stays_in_block) Release(releases_, address, released[1], continues);
}

}  // namespace sluice::sim::ptx
