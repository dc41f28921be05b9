// Runs a launch: starts its blocks, and gives their warps turns.

#ifndef SLUICE_GPU_SIM_PTX_RUN_GRID_H_
#define SLUICE_GPU_SIM_PTX_RUN_GRID_H_

#include <cstddef>

#include "sluice/gpu/sim/ptx/code/kernel.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim::ptx {

Outcome RunGrid(const Kernel& kernel, std::byte* variables,
                const Launch& launch);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_GRID_H_
