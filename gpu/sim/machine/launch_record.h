// What a simulator that profiles keeps of each launch.

#ifndef SLUICE_GPU_SIM_MACHINE_LAUNCH_RECORD_H_
#define SLUICE_GPU_SIM_MACHINE_LAUNCH_RECORD_H_

#include <cstdint>
#include <string>

#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {

struct LaunchRecord {
  bool counted() const { return not_counted_because.empty(); }
  int64_t blocks() const { return int64_t{grid[0]} * grid[1] * grid[2]; }
  bool sampled() const { return counted() && counts.blocks_run < blocks(); }
  int64_t sector_bytes() const {
    return counts.load_sector_bytes + counts.store_sector_bytes;
  }

  // Of a launch that was counted: how many of an H100's multiprocessors get a
  // block, and the share of all their warps that it can occupy at once.
  int multiprocessors() const;
  double fill() const;

  std::string thunk;
  std::string kernel;

  // The bytes of its operands, with those that several share counted once. Of
  // the launches of one library call, the first has the call's, without the
  // scratch, and the others have none.
  int64_t operand_bytes = 0;

  // Why it has no counts, and perhaps no grid; empty if it has.
  std::string not_counted_because;

  ptx::Dim3 grid = {};
  ptx::Dim3 block = {};
  int64_t shared_bytes = 0;  // Static and dynamic.
  ptx::Counts counts;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_LAUNCH_RECORD_H_
