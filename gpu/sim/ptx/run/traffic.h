// Counts what one instruction asks of global and shared memory.

#ifndef SLUICE_GPU_SIM_PTX_RUN_TRAFFIC_H_
#define SLUICE_GPU_SIM_PTX_RUN_TRAFFIC_H_

#include "sluice/gpu/sim/ptx/launch.h"
#include "sluice/gpu/sim/ptx/run/address_map.h"

namespace sluice::sim::ptx {

// Each lane touches `bytes`.
void CountTraffic(const Targets& targets, int bytes, bool writes,
                  Counts& counts);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_TRAFFIC_H_
