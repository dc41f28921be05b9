// Runs the instructions of one warp.

#ifndef SLUICE_GPU_SIM_PTX_RUN_INTERPRETER_H_
#define SLUICE_GPU_SIM_PTX_RUN_INTERPRETER_H_

#include <cstddef>
#include <cstdint>

#include "sluice/gpu/sim/ptx/run/frames.h"
#include "sluice/gpu/sim/ptx/run/memory_unit.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

class Interpreter {
 public:
  enum class Pause : uint8_t {
    kBlocked,  // It has ended, or waits at a barrier.
    kPreempted,
    kSpinning,  // It went round a loop that reads flags, and seems to wait.
  };

  Interpreter(LaunchState& state, MemoryUnit& memory, Frames& frames)
      : state_(state), memory_(memory), frames_(frames) {}

  // Runs the warp until it is blocked or spins, or else until the first loop or
  // call after about so many instructions.
  Pause Run(Warp& warp, int64_t instructions);

 private:
  // Returns the lanes whose guard holds at the instruction where it stops.
  Lanes RunStraight(Warp& warp, Path& path, uint32_t stop);
  void Perform(const Issue& issue);

  // Returns whether it went round a loop or into a call.
  bool Steer(Warp& warp, size_t index, Lanes active);
  void BranchByIndex(Warp& warp, size_t index);
  void Wait(Warp& warp, size_t index);

  LaunchState& state_;
  MemoryUnit& memory_;
  Frames& frames_;
  int64_t clock_reads_ = 0;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_INTERPRETER_H_
