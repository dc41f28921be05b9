// The state of a launch, of its resident blocks and of their warps.
//
// A warp's lanes are in one path until they diverge. Each path has its own
// place in the code, and paths that reach the same place become one again.

#ifndef SLUICE_GPU_SIM_PTX_RUN_STATE_H_
#define SLUICE_GPU_SIM_PTX_RUN_STATE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/code/function.h"
#include "sluice/gpu/sim/ptx/code/kernel.h"
#include "sluice/gpu/sim/ptx/launch.h"
#include "sluice/gpu/sim/ptx/memory/history.h"
#include "sluice/gpu/sim/ptx/memory/shadow.h"
#include "sluice/gpu/sim/ptx/memory/thread_order.h"
#include "sluice/gpu/sim/ptx/memory/undo_log.h"

namespace sluice::sim::ptx {

// The simulated device is an H100.
inline constexpr int kMultiprocessors = 132;
inline constexpr int kWarpsPerMultiprocessor = 64;

// What memory and registers hold before they are written. It is NaN in every
// floating-point type.
inline constexpr std::byte kPoison{0xff};

template <typename T>
using PerLane = std::array<T, kWarpSize>;

// One call of a function by some lanes of a warp.
struct Frame {
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  template <typename T>
  T* At(uint32_t offset) {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(registers.data()) +
                                offset);
  }
  template <typename T>
  T* OperandOf(const Instruction& instruction, int index) {
    return At<T>(function->offsets[instruction.operands + index]);
  }

  const Function* function = nullptr;
  std::vector<Line> registers;

  Frame* caller = nullptr;
  uint32_t call_pc = 0;
  int depth = 0;
  uint32_t stacked_register_bytes = 0;  // Its own and its callers'.
  Lanes inside = 0;  // Those that have neither returned nor exited.
  uint32_t local_begin = 0;
  uint32_t local_end = 0;
};

struct Path {
  const Instruction& instruction() const { return frame->function->code[pc]; }

  Frame* frame = nullptr;
  uint32_t pc = 0;
  Lanes lanes = 0;
  bool is_waiting = false;   // For other threads to reach its instruction.
  bool has_yielded = false;  // It is spinning, so the others go first.
};

// Asynchronous copies that one instruction started.
struct CopiesInFlight {
  int line = 0;
  int bytes = 0;
  Lanes lanes = 0;
  PerLane<uint32_t> addresses;
  PerLane<uint32_t> groups;
};

struct Block;

struct Warp {
  std::byte* LocalOf(int lane) { return local.data() + lane * local_stride; }

  Block* block = nullptr;
  WarpOrder order;
  Lanes live = 0;
  std::vector<Path> paths;

  bool is_runnable = false;  // It is in LaunchState::runnable.

  std::vector<std::byte> local;
  size_t local_stride = 0;

  std::deque<CopiesInFlight> copies;
  PerLane<uint32_t> groups_committed = {};

  // To tell whether a loop is waiting for another thread.
  bool has_polled = false;
  uint64_t changes_seen = 0;

  // To tell a thread that ended early from one that went round a barrier: each
  // lane's last store since the last barrier, and who has run each collective.
  PerLane<const Instruction*> last_store = {};
  absl::flat_hash_map<const Instruction*, Lanes> collectives_run;
};

// One thread at one instruction.
struct Spot {
  uint64_t block = 0;
  uint32_t warp = 0;
  int lane = 0;
  int line = 0;
};

inline Spot SpotOf(const Warp& warp, int lane, int line) {
  return {warp.order.block->index, warp.order.index, lane, line};
}

struct Barrier {
  uint32_t warps = 0;     // The set that has arrived,
  uint32_t waiting = 0;   // and those of them that stayed.
  uint32_t arrived = 0;   // A count of warps.
  uint32_t expected = 0;  // Likewise, or 0 for the whole block.
  const Instruction* first = nullptr;
  Spot first_spot;
  int voters = 0;
  int votes = 0;
  Knowledge arrivals;
};

struct Block {
  // A thread that exited by way of `store` while others waited for it. If they
  // reach that store too, it had not ended early, but gone round them.
  struct Absence {
    const Instruction* store = nullptr;
    const Instruction* meeting = nullptr;
    Spot absent;
  };

  BlockOrder order;
  std::vector<Warp> warps;
  uint32_t live_warps = 0;  // A set.
  std::vector<std::byte> shared;
  Shadow* shadow = nullptr;
  std::array<Barrier, 16> barriers;
  Absence absence;
};

class UnusedLoads;

// One run of a launch. There are more only if the first doubts a read.
struct Attempt {
  bool checks = false;
  UndoLog* undo = nullptr;              // If it may have to be taken back.
  UnusedLoads* tracer = nullptr;        // If it is to find them.
  const UnusedLoads* unused = nullptr;  // If they have been found.
};

struct LaunchState {
  LaunchState(const Kernel& kernel, std::byte* variables, const Launch& launch,
              const Attempt& attempt)
      : kernel(kernel),
        variables(variables),
        launch(launch),
        attempt(attempt),
        checks(attempt.checks),
        random(launch.seed) {}

  void MakeRunnable(Warp& warp) {
    if (!warp.is_runnable) runnable.push_back(&warp);
    warp.is_runnable = true;
  }

  const Kernel& kernel;
  std::byte* const variables;
  const Launch& launch;
  const Attempt attempt;
  const bool checks;

  std::minstd_rand random;
  std::vector<Warp*> runnable;

  ThreadOrder order;
  History history{order};

  // Goes up when memory changes or a thread exits.
  uint64_t changes = 0;

  // A read of unwritten memory. The launch goes on, since a write that comes
  // later would show that the real fault is a race.
  std::optional<Fault> suspected;
  // The fault, or the suspicion, is about a read, whose value may go unused.
  bool doubts_a_read = false;

  Counts counts;
  std::string printed;
};

// The coordinates of a thread or a block, from its number.
inline Dim3 Unflatten(uint64_t index, const Dim3& sizes) {
  return {static_cast<uint32_t>(index % sizes[0]),
          static_cast<uint32_t>(index / sizes[0] % sizes[1]),
          static_cast<uint32_t>(index / sizes[0] / sizes[1])};
}

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_STATE_H_
