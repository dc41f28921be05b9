// What the operations that lanes do together give each of them.

#ifndef SLUICE_GPU_SIM_PTX_RUN_COLLECTIVES_H_
#define SLUICE_GPU_SIM_PTX_RUN_COLLECTIVES_H_

#include <cstdint>

#include "sluice/gpu/sim/ptx/code/instruction.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

struct CollectiveValues {
  PerLane<uint64_t> values;
  PerLane<uint32_t> source_lanes;
  PerLane<uint32_t> lane_bounds;

  PerLane<uint32_t> words;
  Lanes predicates = 0;
};

// Sets the results of the members from their operands.
void RunCollective(Collective operation, Lanes members,
                   CollectiveValues& lanes);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_COLLECTIVES_H_
