// What the simulator can tell about the kernels of an image without a GPU.

#ifndef SLUICE_GPU_SIM_LAUNCH_IMAGE_H_
#define SLUICE_GPU_SIM_LAUNCH_IMAGE_H_

#include <cuda.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sluice/gpu/sim/launch/launch_limits.h"

namespace sluice::sim {

struct KernelFacts {
  struct Parameter {
    size_t offset = 0;
    size_t size = 0;
  };

  std::vector<Parameter> parameters;
  unsigned max_threads = kMaxBlockThreads;
};

using KernelList = std::map<std::string, KernelFacts>;

// Reads a whole cubin, or PTX. A fatbin may be compressed, so it gives no list.
CUresult ReadImage(const char* image, std::optional<KernelList>& kernels);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_IMAGE_H_
