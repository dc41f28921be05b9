#ifndef SLUICE_GPU_SIM_CALLS_LIBRARIES_H_
#define SLUICE_GPU_SIM_CALLS_LIBRARIES_H_

#include <memory>

#include "sluice/gpu/driver/libraries.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {

// NVIDIA's libraries, with each operation one step of its stream. CUB's kernels
// run in the PTX engine, and products are computed on the host. The result
// keeps the machine alive.
std::unique_ptr<gpu::Libraries> MakeLibraries(std::shared_ptr<Machine> machine);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_LIBRARIES_H_
