// The warps of one block. A barrier counts whole warps, and a warp arrives when
// all of its live lanes have.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/run/faults.h"
#include "sluice/gpu/sim/ptx/run/meetings.h"

namespace sluice::sim::ptx {
namespace {

Spot FirstSpotOf(const Warp& warp, const Path& path) {
  return SpotOf(warp, std::countr_zero(path.lanes), path.instruction().line);
}

uint32_t BarrierOperandOf(const Path& path, BarrierOperand role, int lane) {
  return path.frame->OperandOf<uint32_t>(path.instruction(), role)[lane];
}

[[noreturn]] void StopAtDivergence(const LaunchState& state, const Spot& spot,
                                   const Spot& other) {
  throw Stop{WithOther(
      state,
      ThreadFault(
          state, Fault::Kind::kBarrierDivergence, spot,
          "waits at a barrier, while another thread waits at a different one",
          "move the barrier to where every thread reaches it"),
      other, "waits")};
}

// Whether threads at these two instructions may meet.
bool MayMeet(const Instruction& a, const Instruction& b, bool must_be_same) {
  const auto reduces = [](const Instruction& each) {
    return each.flags >= static_cast<uint32_t>(BarrierKind::kCount);
  };
  if (&a == &b) return true;
  if (must_be_same && (a.detail != 0 || b.detail != 0)) return false;
  return a.flags == b.flags || (!reduces(a) && !reduces(b));
}

void SetBarrierResult(const Path& path, const Barrier& barrier) {
  const Instruction& instruction = path.instruction();
  const auto kind = static_cast<BarrierKind>(instruction.flags);
  if (kind < BarrierKind::kCount) return;
  uint32_t* result =
      path.frame->OperandOf<uint32_t>(instruction, kBarrierResult);
  if (kind == BarrierKind::kCount) {
    ForEachLane(path.lanes, [&](int lane) { result[lane] = barrier.votes; });
    return;
  }
  const bool holds = kind == BarrierKind::kAnd ? barrier.votes == barrier.voters
                                               : barrier.votes > 0;
  *result = holds ? *result | path.lanes : *result & ~path.lanes;
}

void PassBarrier(LaunchState& state, Warp& warp, const Barrier& barrier) {
  for (Path& path : warp.paths) {
    SetBarrierResult(path, barrier);
    path = {path.frame, path.pc + 1, path.lanes};
  }
  state.MakeRunnable(warp);
}

void NoteMissingThreads(Block& block, const Instruction& barrier) {
  const auto is_known = [&](const Instruction* store) {
    bool found = false;
    for (const Warp& warp : block.warps) {
      ForEachLane(warp.live,
                  [&](int lane) { found |= warp.last_store[lane] == store; });
    }
    return found;
  };
  for (Warp& warp : block.warps)
    NoteAbsence(warp, ~warp.live, barrier, is_known);
}

void OrderAtBarrier(LaunchState& state, Block& block, const Barrier& barrier) {
  if (barrier.waiting != block.live_warps) {
    ForEachLane(barrier.waiting, [&](int index) {
      ThreadOrder::Depart(block.warps[index].order, barrier.arrivals);
    });
    return;
  }
  if (barrier.expected == 0 && barrier.first->detail != 0) {
    NoteMissingThreads(block, *barrier.first);
  }
  absl::InlinedVector<WarpOrder*, kWarpSize> orders;
  for (Warp& warp : block.warps) {
    orders.push_back(&warp.order);
    warp.last_store = {};
  }
  state.order.SyncBlock(orders);
}

void ReleaseIfComplete(LaunchState& state, Block& block, Barrier& barrier) {
  const bool is_complete = barrier.expected == 0
                               ? (block.live_warps & ~barrier.warps) == 0
                               : barrier.arrived >= barrier.expected;
  if (barrier.warps == 0 || !is_complete) return;
  if (state.checks) OrderAtBarrier(state, block, barrier);
  ForEachLane(barrier.waiting, [&](int index) {
    PassBarrier(state, block.warps[index], barrier);
  });
  barrier = {};
}

// Stops the launch if every live warp of the block waits at a barrier.
void StopIfDeadlocked(const LaunchState& state, const Block& block) {
  uint32_t waiting = 0;
  for (const Barrier& barrier : block.barriers) waiting |= barrier.waiting;
  if (waiting != block.live_warps) return;
  const Barrier* stuck = nullptr;
  for (const Barrier& barrier : block.barriers) {
    if (barrier.waiting == 0) continue;
    if (stuck != nullptr)
      StopAtDivergence(state, barrier.first_spot, stuck->first_spot);
    stuck = &barrier;
  }
  throw Stop{ThreadFault(
      state, Fault::Kind::kBarrierDivergence, stuck->first_spot,
      absl::StrCat("waits at a barrier for ", stuck->expected * kWarpSize,
                   " threads, and only ", stuck->arrived * kWarpSize,
                   " ever come"),
      "give the barrier the number of threads that reach it")};
}

}  // namespace

void ArriveAtBarrier(LaunchState& state, Warp& warp) {
  const Path& first = warp.paths.front();
  const Instruction& instruction = first.instruction();
  const Spot spot = FirstSpotOf(warp, first);
  const uint32_t number = BarrierOperandOf(first, kBarrierNumber, spot.lane);
  const uint32_t threads = BarrierOperandOf(first, kBarrierThreads, spot.lane);
  Block& block = *warp.block;
  if (number >= block.barriers.size() || threads % kWarpSize != 0) {
    throw Stop{ThreadFault(
        state, Fault::Kind::kTrap, spot,
        absl::StrCat("names barrier ", number, " with ", threads, " threads"),
        "use a barrier from 0 to 15, and a multiple of 32 threads")};
  }
  Barrier& barrier = block.barriers[number];
  if (barrier.warps == 0) {
    barrier.expected = threads / kWarpSize;
    barrier.first = &instruction;
    barrier.first_spot = spot;
  } else if (barrier.expected != threads / kWarpSize ||
             !MayMeet(*barrier.first, instruction, threads == 0)) {
    StopAtDivergence(state, spot, barrier.first_spot);
  }
  for (const Path& path : warp.paths) {
    if (path.instruction().flags != instruction.flags ||
        !MayMeet(path.instruction(), instruction, /*must_be_same=*/true) ||
        BarrierOperandOf(path, kBarrierNumber, std::countr_zero(path.lanes)) !=
            number) {
      StopAtDivergence(state, FirstSpotOf(warp, path), spot);
    }
    barrier.voters += std::popcount(path.lanes);
    barrier.votes +=
        std::popcount(path.lanes & *path.frame->OperandOf<Lanes>(
                                       path.instruction(), kBarrierVote));
  }
  barrier.warps |= 1U << warp.order.index;
  ++barrier.arrived;
  if (state.checks && threads != 0) {
    barrier.arrivals =
        Join(std::move(barrier.arrivals), state.order.Arrive(warp.order));
  }
  if (static_cast<BarrierKind>(instruction.flags) == BarrierKind::kArrive) {
    PassBarrier(state, warp, barrier);
  } else {
    barrier.waiting |= 1U << warp.order.index;
  }
  ReleaseIfComplete(state, block, barrier);
  StopIfDeadlocked(state, block);
}

void LeaveBarriers(LaunchState& state, Warp& warp) {
  Block& block = *warp.block;
  block.live_warps &= ~(1U << warp.order.index);
  if (block.live_warps == 0) return;
  for (Barrier& barrier : block.barriers)
    ReleaseIfComplete(state, block, barrier);
  StopIfDeadlocked(state, block);
}

}  // namespace sluice::sim::ptx
