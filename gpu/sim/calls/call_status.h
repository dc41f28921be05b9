// Turns the result of a simulated call into a status.

#ifndef SLUICE_GPU_SIM_CALLS_CALL_STATUS_H_
#define SLUICE_GPU_SIM_CALLS_CALL_STATUS_H_

#include <cuda.h>

#include <string_view>

#include "absl/status/status.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {

// An error gives the first finding, or else says that `call` failed. It takes
// the machine's lock.
absl::Status ToStatus(Machine& machine, CUresult result, std::string_view call);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_CALL_STATUS_H_
