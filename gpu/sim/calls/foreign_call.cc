#include "sluice/gpu/sim/calls/foreign_call.h"

#include <cuda.h>

#include "absl/status/status.h"
#include "sluice/gpu/sim/calls/await_marker.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/call_status.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {
namespace {

constexpr CallRules kRules = {"a custom call", Needs::kContext,
                              AfterFault::kFails};

CUresult CheckAndCatchUp(Call& call, CUstream handle,
                         const internal::ForeignCall& foreign) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr || !call.Check(*stream, [&](AccessCheck& check) {
        check.Access(foreign.accesses, Reach::kOwnDevice);
      })) {
    return kStickyError;
  }
  machine.scheduler.Enqueue(stream->queue, nullptr);
  if (!foreign.has_host_form) {
    machine.skipped_kernels.insert(call.Describe(*stream).name);
    return CUDA_SUCCESS;
  }
  return AwaitMarker(call, EndOf(stream->queue));
}

}  // namespace

absl::Status CallForeign(Machine& machine, CUstream stream,
                         const internal::ForeignCall& foreign) {
  const CUresult result = Call::Run(machine, kRules, [&](Call& call) {
    return CheckAndCatchUp(call, stream, foreign);
  });
  if (result == CUDA_SUCCESS) {
    return foreign.has_host_form ? foreign.call(nullptr) : absl::OkStatus();
  }
  // Whatever the result, even a lack of memory, the code is the same.
  return absl::InternalError(ToStatus(machine, result, "its stream").message());
}

}  // namespace sluice::sim
