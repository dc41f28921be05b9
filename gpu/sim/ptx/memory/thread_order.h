// Which of a launch's accesses happen before which, by PTX's memory model.
//
// Time is one counter, which moves at each synchronisation. The two usual
// orders, that of a whole block's barrier and that of a whole warp's, are one
// time each. All else is Knowledge, which most kernels never make.

#ifndef SLUICE_GPU_SIM_PTX_MEMORY_THREAD_ORDER_H_
#define SLUICE_GPU_SIM_PTX_MEMORY_THREAD_ORDER_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/code/instruction.h"
#include "sluice/gpu/sim/ptx/memory/knowledge.h"

namespace sluice::sim::ptx {

template <typename Function>
void ForEachLane(Lanes lanes, Function function) {
  for (; lanes != 0; lanes &= lanes - 1) function(std::countr_zero(lanes));
}

constexpr Lanes LaneBit(int lane) { return Lanes{1} << lane; }

// What a thread that acquires each address will learn.
using Releases = absl::flat_hash_map<const std::byte*, Knowledge>;

struct BlockOrder {
  uint64_t index = 0;
  uint64_t barrier_time = 0;
  Knowledge known;    // By all its threads.
  Releases releases;  // To its own threads.
};

struct WarpOrder {
  // Each pair is for the block's scope, and then for the device's.
  struct Lane {
    Knowledge known;
    std::array<Knowledge, 2> fenced;    // What a later strong write releases.
    std::array<Knowledge, 2> observed;  // What a later fence acquires.
  };

  Lane& lane(int number) {
    if (lanes == nullptr)
      lanes = std::make_unique<std::array<Lane, kWarpSize>>();
    return (*lanes)[number];
  }

  BlockOrder* block = nullptr;
  uint32_t index = 0;
  uint64_t sync_time = 0;
  std::unique_ptr<std::array<Lane, kWarpSize>> lanes;
};

class ThreadOrder {
 public:
  uint64_t now() const { return now_; }

  // Whether a lane is sure to see what `thread` did at a time, by knowledge.
  bool Knows(const WarpOrder& warp, int lane, const ThreadSet& thread,
             uint64_t when, Effort effort);

  void SyncBlock(absl::Span<WarpOrder* const> warps);

  // A barrier of some warps. Those that wait at it depart with the join of what
  // all brought.
  Knowledge Arrive(WarpOrder& warp);
  static void Depart(WarpOrder& warp, const Knowledge& arrivals);

  // `is_whole` says that no other lane of the warp is alive.
  void SyncLanes(WarpOrder& warp, Lanes lanes, bool is_whole);

  void Fence(WarpOrder& warp, Lanes lanes, bool beyond_block);

  // The halves of a strong access. An atomic does both, and `continues` what
  // earlier writes released.
  void Observe(WarpOrder& warp, int lane, const std::byte* address,
               const Access& access, bool is_atomic);
  void Publish(WarpOrder& warp, int lane, const std::byte* address,
               const Access& access, bool is_shared, bool continues);

 private:
  // All that the lane has done or learned until now.
  Knowledge Snapshot(WarpOrder& warp, int lane);

  uint64_t now_ = 1;
  KnowledgeIndex index_;
  Releases releases_;  // To every block.
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_MEMORY_THREAD_ORDER_H_
