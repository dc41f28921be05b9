#include "sluice/gpu/sim/ptx/run/interpreter.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/run/faults.h"
#include "sluice/gpu/sim/ptx/run/meetings.h"
#include "sluice/gpu/sim/ptx/run/printing.h"
#include "sluice/gpu/sim/ptx/run/unused_loads.h"

namespace sluice::sim::ptx {
namespace {

constexpr uint32_t kNoStop = UINT32_MAX;

// A loop may wait for another thread even though it changes memory, as when it
// counts its tries. So it too gives way, once in about this many rounds.
constexpr int kBusyRounds = 128;

void MergePaths(std::vector<Path>& paths) {
  for (size_t i = 0; i < paths.size(); ++i) {
    for (size_t j = paths.size() - 1; j > i; --j) {
      Path& kept = paths[i];
      const Path& other = paths[j];
      if (kept.frame != other.frame || kept.pc != other.pc ||
          kept.is_waiting != other.is_waiting) {
        continue;
      }
      kept.lanes |= other.lanes;
      kept.has_yielded &= other.has_yielded;
      paths.erase(paths.begin() + j);
    }
  }
}

// The path that is furthest behind goes first, so that it catches up with the
// others. One that spins goes last, since it may be waiting for them.
std::optional<size_t> PickPath(std::vector<Path>& paths) {
  const auto best = std::ranges::min_element(paths, {}, [](const Path& path) {
    return std::tuple(path.is_waiting, path.has_yielded, -path.frame->depth,
                      path.pc);
  });
  if (best == paths.end() || best->is_waiting) return std::nullopt;
  if (best->has_yielded) {
    for (Path& path : paths) path.has_yielded = false;
  }
  return best - paths.begin();
}

// Where the path would catch up with another.
uint32_t NextMeetingOf(const Path& path, const std::vector<Path>& paths) {
  uint32_t stop = kNoStop;
  for (const Path& other : paths) {
    if (other.frame == path.frame && other.pc > path.pc && !other.is_waiting) {
      stop = std::min(stop, other.pc);
    }
  }
  return stop;
}

}  // namespace

Interpreter::Pause Interpreter::Run(Warp& warp, int64_t instructions) {
  const int64_t end = state_.counts.warp_instructions + instructions;
  while (true) {
    if (warp.paths.size() > 1) MergePaths(warp.paths);
    const std::optional<size_t> index = PickPath(warp.paths);
    if (!index) return Pause::kBlocked;
    Path& path = warp.paths[*index];
    const uint32_t stop = NextMeetingOf(path, warp.paths);
    const Lanes active = RunStraight(warp, path, stop);
    if (path.pc >= stop || !Steer(warp, *index, active)) continue;
    if (std::exchange(warp.has_polled, false) &&
        (std::exchange(warp.changes_seen, state_.changes) == state_.changes ||
         state_.random() % kBusyRounds == 0)) {
      warp.paths[*index].has_yielded = true;
      return Pause::kSpinning;
    }
    if (state_.counts.warp_instructions >= end) return Pause::kPreempted;
  }
}

// It stops at `stop`, or at an instruction that needs Steer.
Lanes Interpreter::RunStraight(Warp& warp, Path& path, uint32_t stop) {
  Frame& frame = *path.frame;
  const Function& function = *frame.function;
  const Instruction* const code = function.code.data();
  const uint32_t* const offsets = function.offsets.data();
  const Lanes lanes = path.lanes;
  Operands operands = {.registers = frame.At<std::byte>(0),
                       .seed = state_.launch.seed};
  UnusedLoads* const tracer = state_.attempt.tracer;
  uint32_t pc = path.pc;
  int64_t issued = 0;
  Lanes active = 0;
  while (pc < stop) {
    const Instruction& instruction = code[pc];
    issued += instruction.counted;
    active = lanes & (*reinterpret_cast<const Lanes*>(operands.registers +
                                                      instruction.guard) ^
                      instruction.guard_flip);
    if (tracer != nullptr) [[unlikely]] {
      tracer->Trace(warp, frame, instruction, lanes, active);
    }
    if (instruction.action == Action::kCompute) {
      operands.offsets = offsets + instruction.operands;
      operands.flags = instruction.flags;
      operands.active = active;
      if (active != 0) instruction.compute(operands);
    } else if (!IsControl(instruction.action)) {
      if (active != 0) Perform({warp, frame, instruction, active});
    } else {
      if (instruction.action == Action::kBranch) {
        state_.counts.branches += instruction.guard != 0;
        const uint32_t target = function.targets[instruction.detail];
        if (active == lanes && target > pc) {
          pc = target;
          continue;
        }
      }
      if (active != 0) break;
    }
    ++pc;
  }
  path.pc = pc;
  state_.counts.warp_instructions += issued;
  state_.counts.thread_instructions += issued * std::popcount(lanes);
  return active;
}

void Interpreter::Perform(const Issue& issue) {
  const auto each_lane = [&](auto* values, auto value) {
    ForEachLane(issue.lanes, [&](int lane) { values[lane] = value; });
  };
  const Instruction& instruction = issue.instruction;
  switch (instruction.action) {
    case Action::kLoad:
      return memory_.Load(issue);
    case Action::kStore:
      return memory_.Store(issue);
    case Action::kAtomic:
      return memory_.Atomic(issue);
    case Action::kCopyAsync:
      return memory_.CopyAsync(issue);
    case Action::kCommit:
      return ForEachLane(
          issue.lanes, [&](int lane) { ++issue.warp.groups_committed[lane]; });
    case Action::kWaitCopies:
      return memory_.WaitForCopies(issue);
    case Action::kFence:
      if (!state_.checks) return;
      return state_.order.Fence(issue.warp.order, issue.lanes,
                                instruction.detail);
    case Action::kActiveMask:
      return each_lane(issue.operand<uint32_t>(0), issue.lanes);
    case Action::kReadClock:
      // Time passes as instructions are issued, and with each look at the
      // clock.
      return each_lane(issue.operand<uint64_t>(0),
                       state_.counts.warp_instructions + ++clock_reads_);
    case Action::kGrowStack:
      return frames_.GrowStack(issue.warp, issue.frame, instruction,
                               issue.lanes);
    case Action::kSleep:
      issue.warp.has_polled = true;
      return;
    case Action::kPrint:
      return Print(state_, memory_, issue);
    case Action::kLoadMatrix:
      return memory_.LoadMatrix(issue);
    case Action::kStoreMatrix:
      return memory_.StoreMatrix(issue);
    case Action::kComputeTogether:
      return instruction.compute(
          {issue.frame.At<std::byte>(0),
           &issue.frame.function->offsets[instruction.operands],
           instruction.flags, kAllLanes, state_.launch.seed});
    default:
      return;
  }
}

bool Interpreter::Steer(Warp& warp, size_t index, Lanes active) {
  const Path before = warp.paths[index];
  const Instruction& instruction = before.instruction();
  if (active != before.lanes) {
    warp.paths.push_back({before.frame, before.pc + 1, before.lanes & ~active});
    warp.paths[index].lanes = active;
    state_.counts.divergent_branches += instruction.action == Action::kBranch;
  }
  Path& path = warp.paths[index];
  switch (instruction.action) {
    case Action::kBranch:
      path.pc = path.frame->function->targets[instruction.detail];
      return path.pc <= before.pc;
    case Action::kBranchIndexed:
      BranchByIndex(warp, index);
      return warp.paths[index].pc <= before.pc;
    case Action::kCall:
      frames_.Call(warp, index);
      return true;
    case Action::kReturn:
      frames_.Return(warp, path);
      return false;
    case Action::kExit:
      frames_.Abandon(path.frame, active);
      warp.live &= ~active;
      warp.paths.erase(warp.paths.begin() + index);
      ++state_.changes;
      Settle(state_, warp);
      return false;
    case Action::kTrap:
      throw Stop{
          ThreadFault(state_, Fault::Kind::kTrap,
                      SpotOf(warp, std::countr_zero(active), instruction.line),
                      "traps", "correct the kernel or its inputs")};
    case Action::kFailAssertion:
      FailAssertion(state_, memory_, {warp, *path.frame, instruction, active});
    default:
      Wait(warp, index);
      return false;
  }
}

// The path keeps the lanes that go furthest back, so that a loop is noticed.
void Interpreter::BranchByIndex(Warp& warp, size_t index) {
  const Path path = warp.paths[index];
  const Instruction& instruction = path.instruction();
  const uint32_t* choices = path.frame->OperandOf<uint32_t>(instruction, 0);
  std::vector<Path> parts;
  ForEachLane(path.lanes, [&](int lane) {
    if (choices[lane] >= instruction.flags) {
      throw Stop{ThreadFault(state_, Fault::Kind::kTrap,
                             SpotOf(warp, lane, instruction.line),
                             absl::StrCat("takes target ", choices[lane],
                                          " of ", instruction.flags),
                             "keep the index within the list")};
    }
    parts.push_back(
        {path.frame,
         path.frame->function->targets[instruction.detail + choices[lane]],
         LaneBit(lane)});
  });
  MergePaths(parts);
  std::ranges::sort(parts, {}, &Path::pc);
  ++state_.counts.branches;
  state_.counts.divergent_branches += parts.size() > 1;
  warp.paths[index] = parts.front();
  warp.paths.insert(warp.paths.end(), parts.begin() + 1, parts.end());
}

void Interpreter::Wait(Warp& warp, size_t index) {
  const Instruction& instruction = warp.paths[index].instruction();
  warp.paths[index].is_waiting = true;
  if (warp.paths.size() > 1) MergePaths(warp.paths);
  Path& whole = warp.paths.front();
  if (instruction.action >= Action::kComputeTogether &&
      whole.lanes == kAllLanes) {
    Perform({warp, *whole.frame, instruction, kAllLanes});
    whole = {whole.frame, whole.pc + 1, kAllLanes};
    return;
  }
  Settle(state_, warp);
}

}  // namespace sluice::sim::ptx
