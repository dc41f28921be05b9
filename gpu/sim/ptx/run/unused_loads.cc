#include "sluice/gpu/sim/ptx/run/unused_loads.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace sluice::sim::ptx {
namespace {

// A value that is still in a register at the end of so many counts as used.
constexpr size_t kLongestTrace = 8192;

std::array<Lanes, 2> RelevantLanes(Frame& frame,
                                   const Instruction& instruction) {
  const auto predicate = [&](int index) {
    return *frame.OperandOf<Lanes>(instruction, index);
  };
  switch (instruction.gate) {
    case Gate::kSelect:
      return {predicate(3), ~predicate(3)};
    case Gate::kAndPredicates:
      return {predicate(2), predicate(1)};
    case Gate::kOrPredicates:
      return {~predicate(2), ~predicate(1)};
    case Gate::kNone:
      break;
  }
  return {kAllLanes, kAllLanes};
}

}  // namespace

void UnusedLoads::Trace(const Warp& warp, Frame& frame,
                        const Instruction& instruction, Lanes lanes,
                        Lanes active) {
  WarpTrace& trace = traces_[&warp];
  if (trace.steps.size() == kLongestTrace) FollowBack(trace, warp.live);
  trace.steps.push_back({&frame, frame.function, &instruction, lanes, active,
                         RelevantLanes(frame, instruction)});
}

void UnusedLoads::FollowBack(WarpTrace& trace, Lanes later) {
  // For each register of each frame, the lanes whose value is yet to be used.
  absl::flat_hash_map<const Frame*, std::vector<Lanes>> needed;
  for (const Step& step : std::views::reverse(trace.steps)) {
    const Function& function = *step.function;
    const Instruction& instruction = *step.instruction;
    std::vector<Lanes>& lines = needed[step.frame];
    lines.resize(function.register_bytes / sizeof(Frame::Line), later);
    const auto at = [&](uint32_t offset) -> Lanes& {
      return lines[offset / sizeof(Frame::Line)];
    };
    const auto operand = [&](int index) -> Lanes& {
      return at(function.offsets[instruction.operands + index]);
    };
    const int first_result = instruction.action == Action::kLoad ? 1 : 0;
    const int end_of_results = first_result + instruction.plain_results;
    Lanes wanted = 0;
    for (int i = first_result; i < end_of_results; ++i) {
      if (instruction.action == Action::kLoad) {
        Use& use = trace.uses[{&instruction, i - 1}];
        use.loaded |= step.active;
        use.used |= operand(i) & step.active;
      }
      wanted |= operand(i);
      operand(i) &= ~step.active;
    }
    // All else has an effect, if only that a bad address would fault.
    if (instruction.action != Action::kCompute || end_of_results == 0)
      wanted = kAllLanes;
    at(instruction.guard) |= wanted & step.lanes;
    for (uint32_t i = 0; i < instruction.operand_count; ++i) {
      if (std::cmp_greater_equal(i, first_result) &&
          std::cmp_less(i, end_of_results))
        continue;
      Lanes reads = wanted & step.active;
      if (i == 1 || i == 2) reads &= step.relevant[i - 1];
      operand(static_cast<int>(i)) |= reads;
    }
    if (instruction.action != Action::kReturn) continue;
    for (const Slot& result : function.results) {
      if (result.kind != Slot::Kind::kLocal)
        at(function.offsets[result.index]) |= step.active;
    }
  }
  trace.steps.clear();
}

void UnusedLoads::Finish(const Warp& warp) {
  WarpTrace& trace = traces_[&warp];
  FollowBack(trace, 0);
  for (const auto& [load, use] : trace.uses) {
    const Lanes unused = use.loaded & ~use.used;
    if (unused == 0) continue;
    unused_[{warp.order.block->index, warp.order.index, load.first,
             load.second}] = unused;
  }
  trace.uses.clear();
}

Lanes UnusedLoads::Of(const Warp& warp, const Instruction& instruction,
                      int element) const {
  const auto found = unused_.find(
      {warp.order.block->index, warp.order.index, &instruction, element});
  return found == unused_.end() ? 0 : found->second;
}

}  // namespace sluice::sim::ptx
