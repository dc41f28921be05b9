#include "sluice/gpu/sim/ptx/run/frames.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/run/faults.h"

namespace sluice::sim::ptx {
namespace {

// CUDA's default stack has fewer bytes than this.
constexpr int kDeepestCall = 1024;

// For one warp, in all the calls that it is within. A function alone has fewer.
constexpr uint32_t kMostStackedRegisterBytes = 32 << 20;

void FillRegister(Frame& frame, const Preset& preset, uint64_t value) {
  if (preset.type == Type::kPred) {
    *frame.At<Lanes>(preset.offset) = value != 0 ? kAllLanes : 0;
  } else if (WidthOf(preset.type) == Width::k64) {
    std::fill_n(frame.At<uint64_t>(preset.offset), kWarpSize, value);
  } else {
    std::fill_n(frame.At<uint32_t>(preset.offset), kWarpSize, value);
  }
}

void GrowLocalMemory(Warp& warp, size_t bytes) {
  if (bytes <= warp.local_stride) return;
  const size_t stride = std::bit_ceil(std::max<size_t>(bytes, 16));
  std::vector<std::byte> grown(stride * kWarpSize, kPoison);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::copy_n(warp.LocalOf(lane), warp.local_stride, &grown[lane * stride]);
  }
  warp.local = std::move(grown);
  warp.local_stride = stride;
}

[[noreturn]] void StopAtOverflow(const LaunchState& state, const Spot& spot) {
  throw Stop{ThreadFault(
      state, Fault::Kind::kLimit, spot,
      absl::StrCat("overflows its stack, which holds ", kDeepestCall,
                   " calls and ", kMostLocalBytes, " bytes"),
      "end the recursion sooner, or keep less on the stack")};
}

uint32_t LaneValueOf(Special special, int lane) {
  const Lanes own = LaneBit(lane);
  switch (special) {
    case Special::kLanesEqual:
      return own;
    case Special::kLanesBelow:
      return own - 1;
    case Special::kLanesUpTo:
      return own | (own - 1);
    case Special::kLanesAbove:
      return ~(own | (own - 1));
    case Special::kLanesFrom:
      return ~(own - 1);
    default:
      return lane;
  }
}

}  // namespace

uint64_t Frames::ValueOf(const Function& function, const Preset& preset) const {
  const std::byte* parameters = state_.launch.parameters.data();
  switch (preset.kind) {
    case Preset::Kind::kVariable:
      return reinterpret_cast<uint64_t>(state_.variables) + preset.value;
    case Preset::Kind::kShared:
      return state_.kernel.shared_offsets.at(
          function.shared[preset.value].name.data());
    case Preset::Kind::kParameterAddress:
      return reinterpret_cast<uint64_t>(parameters) + preset.value;
    case Preset::Kind::kParameter: {
      uint64_t value = 0;
      std::memcpy(&value, parameters + preset.value, BytesOf(preset.type));
      if (KindOf(preset.type) != TypeKind::kSigned) return value;
      const int spare = 64 - 8 * BytesOf(preset.type);
      return static_cast<int64_t>(value << spare) >> spare;
    }
    case Preset::Kind::kCoin: {
      // Odd constants with no pattern in their bits mix the two numbers.
      uint64_t mixed =
          (state_.launch.seed + 1) * 0x9e3779b97f4a7c15 + preset.value;
      mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93;
      return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93 >> 63;
    }
    default:
      return preset.value;
  }
}

// For one that all lanes share.
uint64_t Frames::ValueOf(Special special, const Warp& warp) const {
  using enum Special;
  const Launch& launch = state_.launch;
  const auto axis = [&](Special x) {
    return static_cast<int>(special) - static_cast<int>(x);
  };
  const uint64_t block = warp.order.block->index;
  if (special <= kBlockSizeZ) return launch.block[axis(kBlockSizeX)];
  if (special <= kBlockZ) return Unflatten(block, launch.grid)[axis(kBlockX)];
  if (special <= kGridSizeZ) return launch.grid[axis(kGridSizeX)];
  switch (special) {
    case kWarp:
      return warp.order.index;
    case kMostWarps:
      return kWarpsPerMultiprocessor;
    case kMultiprocessor:
      return block % kMultiprocessors;
    case kMultiprocessorCount:
      return kMultiprocessors;
    case kDynamicSharedBytes:
      return launch.shared_bytes;
    case kTotalSharedBytes:
      return AlignUp(
          launch.shared_bytes + state_.kernel.signature.static_shared_bytes,
          128);
    default:
      return special == kOne ? 1 : 0;
  }
}

void Frames::SetSpecial(const Warp& warp, Frame& frame, const Preset& preset) {
  const auto special = static_cast<Special>(preset.value);
  uint32_t* values = frame.At<uint32_t>(preset.offset);
  if (special <= Special::kThreadZ) {
    const Dim3& sizes = state_.launch.block;
    Dim3 thread = Unflatten(warp.order.index * kWarpSize, sizes);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = thread[preset.value];
      for (int axis = 0; axis < 3 && ++thread[axis] == sizes[axis]; ++axis) {
        thread[axis] = 0;
      }
    }
  } else if (special == Special::kLane || (special >= Special::kLanesEqual &&
                                           special <= Special::kLanesFrom)) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = LaneValueOf(special, lane);
    }
  } else {
    FillRegister(frame, preset, ValueOf(special, warp));
  }
}

Frame& Frames::Enter(Warp& warp, const Function& function, const Path* caller,
                     Lanes lanes) {
  std::vector<Frame*>& spare = spare_[&function];
  if (spare.empty()) {
    Frame::Line poison;
    poison.bytes.fill(kPoison);
    Frame& made = frames_.emplace_back(
        Frame{&function,
              std::vector(function.register_bytes / sizeof(poison), poison)});
    for (const Preset& preset : function.presets) {
      FillRegister(made, preset, ValueOf(function, preset));
    }
    spare.push_back(&made);
  }
  Frame& frame = *spare.back();
  spare.pop_back();
  frame.inside = lanes;
  frame.caller = caller ? caller->frame : nullptr;
  frame.call_pc = caller ? caller->pc : 0;
  frame.depth = caller ? frame.caller->depth + 1 : 0;
  frame.local_begin =
      caller ? AlignUp(frame.caller->local_end, function.local_alignment) : 0;
  frame.local_end = frame.local_begin + function.local_bytes;
  frame.stacked_register_bytes =
      function.register_bytes +
      (caller ? frame.caller->stacked_register_bytes : 0);
  if (frame.depth > kDeepestCall ||
      frame.stacked_register_bytes > kMostStackedRegisterBytes ||
      frame.local_end > kMostLocalBytes) {
    StopAtOverflow(state_, SpotOf(warp, std::countr_zero(lanes),
                                  caller->instruction().line));
  }
  GrowLocalMemory(warp, frame.local_end);
  for (const Preset& preset : function.presets) {
    if (preset.kind == Preset::Kind::kSpecial) {
      SetSpecial(warp, frame, preset);
    } else if (preset.kind == Preset::Kind::kLocal) {
      FillRegister(frame, preset, frame.local_begin + preset.value);
    }
  }
  return frame;
}

void Frames::GrowStack(Warp& warp, Frame& frame, const Instruction& instruction,
                       Lanes lanes) {
  const uint64_t begin = AlignUp(frame.local_end, instruction.detail);
  ForEachLane(lanes, [&](int lane) {
    const uint64_t size = frame.OperandOf<uint64_t>(instruction, 1)[lane];
    if (size > kMostLocalBytes || begin + size > kMostLocalBytes) {
      StopAtOverflow(state_, SpotOf(warp, lane, instruction.line));
    }
    frame.local_end = std::max<uint32_t>(frame.local_end, begin + size);
    frame.OperandOf<uint64_t>(instruction, 0)[lane] = begin;
  });
  GrowLocalMemory(warp, frame.local_end);
}

void Frames::Leave(Frame& frame, Lanes lanes) {
  frame.inside &= ~lanes;
  if (frame.inside == 0) spare_[frame.function].push_back(&frame);
}

void Frames::Abandon(Frame* frame, Lanes lanes) {
  for (; frame != nullptr; frame = frame->caller) Leave(*frame, lanes);
}

Path Frames::Start(Warp& warp) {
  return {&Enter(warp, *state_.kernel.entry, nullptr, warp.live), 0, warp.live};
}

std::byte* Frames::SlotOf(Warp& warp, Frame& frame, uint32_t operands,
                          const Slot& slot, int lane) {
  if (slot.kind == Slot::Kind::kLocal) {
    return warp.LocalOf(lane) + frame.local_begin + slot.index;
  }
  return frame.At<std::byte>(frame.function->offsets[operands + slot.index]) +
         lane * (slot.kind == Slot::Kind::kRegister64 ? 8 : 4);
}

const Function& Frames::CalleeOf(const Warp& warp, const Path& path,
                                 uint64_t index, int lane) const {
  const Instruction& instruction = path.instruction();
  const ptx::Call& call = path.frame->function->calls[instruction.detail];
  if (const auto refused = state_.kernel.refusals.find(index);
      refused != state_.kernel.refusals.end()) {
    throw Stop{ThreadFault(
        state_, Fault::Kind::kLimit, SpotOf(warp, lane, instruction.line),
        absl::StrCat("calls a function that was refused: ", refused->second),
        "do without what the simulator cannot run")};
  }
  const auto found = state_.kernel.functions.find(index);
  const auto match = [](const std::vector<Slot>& a,
                        const std::vector<Slot>& b) {
    return std::ranges::equal(a, b, {}, &Slot::bytes, &Slot::bytes);
  };
  if (found == state_.kernel.functions.end() ||
      found->second == state_.kernel.entry ||
      !match(call.arguments, found->second->parameters) ||
      !match(call.results, found->second->results)) {
    throw Stop{ThreadFault(
        state_, Fault::Kind::kTrap, SpotOf(warp, lane, instruction.line),
        "calls an address that is not that of a function with these parameters",
        "correct the function pointer")};
  }
  return *found->second;
}

void Frames::Call(Warp& warp, size_t index) {
  Path caller = warp.paths[index];
  const Instruction& instruction = caller.instruction();
  const ptx::Call& call = caller.frame->function->calls[instruction.detail];
  const int first = std::countr_zero(caller.lanes);
  uint64_t function = call.function;
  if (call.function == ptx::Call::kIndirect) {
    const uint64_t* addresses =
        caller.frame->OperandOf<uint64_t>(instruction, 0);
    function = addresses[first] - kFunctionWindow;
    Path rest = {caller.frame, caller.pc};
    ForEachLane(caller.lanes, [&](int lane) {
      if (addresses[lane] != addresses[first]) rest.lanes |= LaneBit(lane);
    });
    caller.lanes &= ~rest.lanes;
    if (rest.lanes != 0) warp.paths.push_back(rest);
  }
  const Function& callee = CalleeOf(warp, caller, function, first);
  Frame& frame = Enter(warp, callee, &caller, caller.lanes);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    ForEachLane(caller.lanes, [&](int lane) {
      std::memcpy(SlotOf(warp, frame, 0, callee.parameters[i], lane),
                  SlotOf(warp, *caller.frame, instruction.operands,
                         call.arguments[i], lane),
                  call.arguments[i].bytes);
    });
  }
  warp.paths[index] = {&frame, 0, caller.lanes};
}

void Frames::Return(Warp& warp, Path& path) {
  Frame& frame = *path.frame;
  path.frame = frame.caller;
  path.pc = frame.call_pc;
  const Instruction& instruction = path.instruction();
  const ptx::Call& call = path.frame->function->calls[instruction.detail];
  for (size_t i = 0; i < call.results.size(); ++i) {
    ForEachLane(path.lanes, [&](int lane) {
      std::memcpy(SlotOf(warp, *path.frame, instruction.operands,
                         call.results[i], lane),
                  SlotOf(warp, frame, 0, frame.function->results[i], lane),
                  call.results[i].bytes);
    });
  }
  ++path.pc;
  Leave(frame, path.lanes);
}

}  // namespace sluice::sim::ptx
