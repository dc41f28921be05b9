#include "sluice/gpu/sim/ptx/run/grid.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/run/faults.h"
#include "sluice/gpu/sim/ptx/run/frames.h"
#include "sluice/gpu/sim/ptx/run/interpreter.h"
#include "sluice/gpu/sim/ptx/run/memory_unit.h"
#include "sluice/gpu/sim/ptx/run/sampling.h"
#include "sluice/gpu/sim/ptx/run/spin_watch.h"
#include "sluice/gpu/sim/ptx/run/state.h"
#include "sluice/gpu/sim/ptx/run/unused_loads.h"

namespace sluice::sim::ptx {
namespace {

constexpr int kLongestTurn = 4096;  // In instructions.

// After this many spins of each runnable warp with no block finishing, they may
// be waiting for blocks that have not started.
constexpr int64_t kPatientSpins = 1024;

// What one of an H100's multiprocessors holds.
constexpr uint32_t kBlocksPerMultiprocessor = 32;
constexpr uint32_t kSharedBytesPerMultiprocessor = 228 << 10;
constexpr uint32_t kReservedSharedBytes = 1 << 10;

// Resident blocks are not added past this much in registers and local memory.
constexpr uint64_t kMostResidentBytes = uint64_t{2} << 30;

// A few blocks are resident at a time, which keeps the host's caches warm. More
// are started only when those seem to wait for them, up to what an H100 holds.
class GridRunner {
 public:
  explicit GridRunner(LaunchState& state)
      : state_(state),
        launch_(state.launch),
        threads_(launch_.block[0] * launch_.block[1] * launch_.block[2]),
        warps_((threads_ + kWarpSize - 1) / kWarpSize),
        sampler_(launch_, state.kernel.may_wait),
        usual_blocks_(sampler_.spreads() ? 1 : 2 + state.random() % 3) {}

  void Run(Outcome& outcome) {
    TopUp();
    while (!state_.runnable.empty()) TakeTurn();
    outcome.counts = sampler_.Scaled(state_.counts);
    if (state_.checks) outcome.unwritten = memory_.FindUnwritten();
  }

 private:
  size_t resident() const { return blocks_.size() - spare_.size(); }

  void TopUp() {
    while (resident() < usual_blocks_ && sampler_.has_next() &&
           !sampler_.has_enough(state_.counts)) {
      StartBlock();
    }
  }

  size_t MostResident() const {
    const Kernel& kernel = state_.kernel;
    const uint32_t shared = kernel.signature.static_shared_bytes +
                            launch_.shared_bytes + kReservedSharedBytes;
    const uint64_t warp_bytes =
        kernel.entry->register_bytes + kernel.entry->local_bytes * kWarpSize;
    return std::min<size_t>(
        kMultiprocessors * std::min({kBlocksPerMultiprocessor,
                                     kWarpsPerMultiprocessor / warps_,
                                     kSharedBytesPerMultiprocessor / shared}),
        kMostResidentBytes / (warp_bytes * warps_));
  }

  // Returns whether there was room for any.
  bool StartMoreBlocks() {
    const size_t before = resident();
    const size_t wanted = std::min(2 * before, MostResident());
    while (resident() < wanted && sampler_.has_next()) StartBlock();
    spins_ = 0;
    if (resident() > before) watch_.Reset();
    return resident() > before;
  }

  void StartBlock() {
    if (spare_.empty()) {
      Block& made = blocks_.emplace_back();
      made.warps.resize(warps_);
      made.shadow = &state_.history.AddShadow();
      spare_.push_back(&made);
    }
    Block& block = *spare_.back();
    spare_.pop_back();
    block.order = {.index = sampler_.Next(state_.counts)};
    block.live_warps = UINT32_MAX >> (32 - warps_);
    block.shared.assign(
        state_.kernel.dynamic_shared_offset + launch_.shared_bytes, kPoison);
    block.barriers = {};
    block.absence = {};
    for (uint32_t index = 0; index < warps_; ++index) {
      Warp& warp = block.warps[index];
      const uint32_t lanes =
          std::min<uint32_t>(threads_ - index * kWarpSize, kWarpSize);
      warp.block = &block;
      warp.order = {&block.order, index};
      warp.live = kAllLanes >> (kWarpSize - lanes);
      warp.copies.clear();
      warp.last_store = {};
      warp.collectives_run.clear();
      warp.paths.assign(1, frames_.Start(warp));
      state_.MakeRunnable(warp);
    }
  }

  void FinishBlock(Block& block) {
    if (UnusedLoads* tracer = state_.attempt.tracer) {
      for (const Warp& warp : block.warps) tracer->Finish(warp);
    }
    block.shadow->Clear();
    spare_.push_back(&block);
    instructions_at_last_finish_ = state_.counts.warp_instructions;
    spins_ = 0;
    TopUp();
  }

  void TakeTurn() {
    std::vector<Warp*>& runnable = state_.runnable;
    const size_t chosen = state_.random() % runnable.size();
    Warp& warp = *runnable[chosen];
    const Interpreter::Pause pause =
        interpreter_.Run(warp, state_.random() % kLongestTurn);
    if (pause == Interpreter::Pause::kBlocked) {
      warp.is_runnable = false;
      runnable[chosen] = runnable.back();
      runnable.pop_back();
      if (warp.block->live_warps == 0) return FinishBlock(*warp.block);
    } else if (pause == Interpreter::Pause::kSpinning &&
               ++spins_ > kPatientSpins * std::ssize(runnable)) {
      StartMoreBlocks();
    }
    if (watch_.AfterTurn(warp) && !StartMoreBlocks()) StopAtSpin();
    if (state_.counts.warp_instructions - instructions_at_last_finish_ >
        launch_.instruction_limit) {
      throw Stop{ThreadFault(
          state_, Fault::Kind::kLimit, SpotOfARunningThread(),
          absl::StrCat("is still running at the limit of warp instructions "
                       "with no block finishing, which is ",
                       launch_.instruction_limit),
          "make the loop end, or raise the instruction limit")};
    }
  }

  Spot SpotOfARunningThread() const {
    const Warp& warp =
        **std::ranges::min_element(state_.runnable, {}, [](const Warp* each) {
          return std::pair(each->order.block->index, each->order.index);
        });
    const Path& path = *std::ranges::min_element(
        warp.paths, {},
        [](const Path& each) { return std::pair(each.is_waiting, each.pc); });
    return SpotOf(warp, std::countr_zero(path.lanes), path.instruction().line);
  }

  [[noreturn]] void StopAtSpin() const {
    throw Stop{ThreadFault(
        state_, Fault::Kind::kEndlessSpin, SpotOfARunningThread(),
        absl::StrCat(
            "is in a loop that can never end, since every running thread "
            "repeats itself and no memory changes",
            sampler_.has_next()
                ? absl::StrCat("; the GPU has room for no more than these ",
                               resident(), " blocks")
                : ""),
        "wait only for what a thread that is running will do")};
  }

  LaunchState& state_;
  const Launch& launch_;
  const uint32_t threads_;
  const uint32_t warps_;
  BlockSampler sampler_;
  const size_t usual_blocks_;

  MemoryUnit memory_{state_};
  Frames frames_{state_};
  Interpreter interpreter_{state_, memory_, frames_};
  SpinWatch watch_{state_};

  std::deque<Block> blocks_;
  std::vector<Block*> spare_;
  int64_t instructions_at_last_finish_ = 0;
  int64_t spins_ = 0;
};

Outcome RunOnce(LaunchState& state) {
  Outcome outcome;
  try {
    GridRunner(state).Run(outcome);
  } catch (Stop& stop) {
    outcome.fault = std::move(stop.fault);
  } catch (const std::bad_alloc&) {
    outcome.fault = {.kind = Fault::Kind::kLimit,
                     .message = "the host runs out of memory",
                     .fix = "run a smaller problem"};
  }
  // Any other fault may be the result of the value that was read.
  if (state.suspected &&
      !(outcome.fault && outcome.fault->kind == Fault::Kind::kRace)) {
    outcome.fault = std::move(state.suspected);
  }
  outcome.printed = std::move(state.printed);
  outcome.checking_bytes = state.history.peak_bytes();
  if (state.attempt.undo != nullptr)
    outcome.checking_bytes += state.attempt.undo->bytes();
  return outcome;
}

}  // namespace

// A read is at fault only if its value is used. Finding that out is slow, so it
// is left until a read is in doubt. The launch is then taken back and traced,
// and taken back and checked again without the loads that went unused.
Outcome RunGrid(const Kernel& kernel, std::byte* variables,
                const Launch& launch) {
  bool doubts_a_read = false;
  const auto run = [&](const Attempt& attempt) {
    LaunchState state(kernel, variables, launch, attempt);
    Outcome outcome = RunOnce(state);
    doubts_a_read = state.doubts_a_read;
    return outcome;
  };
  if (!launch.check || launch.sample_instructions > 0) return run({});
  UndoLog undo;
  Outcome first = run({.checks = true, .undo = &undo});
  if (!doubts_a_read) return first;
  undo.Undo();
  UnusedLoads unused;
  // If this faults, the blocks that finished still tell something.
  run({.undo = &undo, .tracer = &unused});
  if (unused.empty()) return first;
  undo.Undo();
  return run({.checks = true, .unused = &unused});
}

}  // namespace sluice::sim::ptx
