// The two functions that the driver gives device code: vprintf and
// __assertfail.

#ifndef SLUICE_GPU_SIM_PTX_RUN_PRINTING_H_
#define SLUICE_GPU_SIM_PTX_RUN_PRINTING_H_

#include "sluice/gpu/sim/ptx/run/memory_unit.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

void Print(LaunchState& state, MemoryUnit& memory, const Issue& issue);

[[noreturn]] void FailAssertion(LaunchState& state, MemoryUnit& memory,
                                const Issue& issue);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_PRINTING_H_
