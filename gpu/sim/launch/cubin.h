// What the simulator can tell about machine code, which it cannot run.

#ifndef SLUICE_GPU_SIM_LAUNCH_CUBIN_H_
#define SLUICE_GPU_SIM_LAUNCH_CUBIN_H_

#include <functional>
#include <map>
#include <string>

#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {

using CubinKernels = std::map<std::string, ptx::Signature, std::less<>>;

// Reads the sizes of the parameters, and the launch bounds, of a whole cubin.
CubinKernels ReadCubin(const char* image);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_CUBIN_H_
