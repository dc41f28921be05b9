// Blocks a simulated call until a stream has reached a marker.

#ifndef SLUICE_GPU_SIM_CALLS_AWAIT_MARKER_H_
#define SLUICE_GPU_SIM_CALLS_AWAIT_MARKER_H_

#include <cuda.h>

#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {

// Runs the work before `marker`, and waits without the lock for any gate that
// holds it. A fault fails the run. The caller's clock learns nothing by it.
inline CUresult AwaitMarker(Call& call, const Marker& marker) {
  Machine& machine = call.machine();
  while (true) {
    const Scheduler::Outcome outcome = machine.scheduler.Finish(marker);
    if (outcome.finished) return CUDA_SUCCESS;
    if (outcome.gated == nullptr) return machine.Fail();
    call.AwaitChange();
  }
}

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_AWAIT_MARKER_H_
