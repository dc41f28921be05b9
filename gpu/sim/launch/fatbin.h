// Finds the PTX among the images of a fatbin.

#ifndef SLUICE_GPU_SIM_LAUNCH_FATBIN_H_
#define SLUICE_GPU_SIM_LAUNCH_FATBIN_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace sluice::sim {

// All the bytes of the fatbin that starts here, as its header counts them.
std::string_view WholeFatbin(const void* start);

struct FatbinPtx {
  std::string text;    // Empty if there is none.
  int capability = 0;  // That it was made for.
};

// The newest PTX that a device with a compute capability such as 90 can run.
absl::StatusOr<FatbinPtx> PtxOfFatbin(std::string_view fatbin, int capability);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_FATBIN_H_
