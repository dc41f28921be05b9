// Makes the frames of calls, with their preset registers, and reuses them.

#ifndef SLUICE_GPU_SIM_PTX_RUN_FRAMES_H_
#define SLUICE_GPU_SIM_PTX_RUN_FRAMES_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/code/special.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

class Frames {
 public:
  explicit Frames(LaunchState& state) : state_(state) {}

  // Starts a warp at the top of the kernel.
  Path Start(Warp& warp);

  // These two move a path that is at a `call` or a `ret`. Lanes that call
  // different functions leave the warp further paths.
  void Call(Warp& warp, size_t path);
  void Return(Warp& warp, Path& path);

  // For `alloca`. Every lane gets as much as the one that asks for most.
  void GrowStack(Warp& warp, Frame& frame, const Instruction& instruction,
                 Lanes lanes);

  // The lanes have exited from within `frame`.
  void Abandon(Frame* frame, Lanes lanes);

  // Where a lane has a value that is passed. `operands` is that of the call, or
  // 0 for the callee's side.
  static std::byte* SlotOf(Warp& warp, Frame& frame, uint32_t operands,
                           const Slot& slot, int lane);

 private:
  Frame& Enter(Warp& warp, const Function& function, const Path* caller,
               Lanes lanes);
  void Leave(Frame& frame, Lanes lanes);
  const Function& CalleeOf(const Warp& warp, const Path& path, uint64_t index,
                           int lane) const;

  uint64_t ValueOf(const Function& function, const Preset& preset) const;
  uint64_t ValueOf(Special special, const Warp& warp) const;
  void SetSpecial(const Warp& warp, Frame& frame, const Preset& preset);

  LaunchState& state_;
  std::deque<Frame> frames_;
  absl::flat_hash_map<const Function*, std::vector<Frame*>> spare_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_FRAMES_H_
