// Stands in for a custom call's GPU form, whose CUDA calls would not reach this
// driver. The call's declared accesses are checked as one operation of the
// stream. Its host form then runs on the calling thread, once the stream's
// earlier work has; that wait orders nothing as far as the checker knows.

#ifndef SLUICE_GPU_SIM_FOREIGN_CALL_H_
#define SLUICE_GPU_SIM_FOREIGN_CALL_H_

#include <cuda.h>

#include "absl/status/status.h"
#include "sluice/gpu/sim/machine.h"
#include "sluice/runtime/ops/foreign_call.h"

namespace sluice::sim {

absl::Status CallForeign(Machine& machine, CUstream stream,
                         const internal::ForeignCall& foreign);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_FOREIGN_CALL_H_
