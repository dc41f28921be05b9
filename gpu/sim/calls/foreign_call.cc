#include "sluice/gpu/sim/calls/foreign_call.h"

#include <cuda.h>

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sluice/gpu/sim/calls/await_marker.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/call_status.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/host_work.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {
namespace {

constexpr CallRules kRules = {"a custom call", Needs::kContext,
                              AfterFault::kFails};

CUresult CheckAndCatchUp(Call& call, CUstream handle,
                         const internal::ForeignCall& foreign) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  const CUresult admitted =
      foreign.has_host_form
          ? CUDA_SUCCESS
          : call.AdmitUnrunnable("a custom call that has no host form");
  if (admitted != CUDA_SUCCESS) return admitted;
  if (stream->capture != nullptr) {
    return call.Report(Finding::Kind::kMisuse, "cannot be captured in a graph",
                       "make the call before the capture or after it");
  }
  std::vector<Operand> operands;
  for (const auto [data, size, writes] : foreign.accesses) {
    operands.push_back(
        {data, size, writes ? Operand::Use::kFill : Operand::Use::kRead});
  }
  // Its host form runs outside the stream, which only notes that it was there.
  const CUresult result = call.Enqueue(
      *stream, HostWorkOf(machine, {.name = "a custom call",
                                    .why_not_counted = "it is not a kernel",
                                    .operands = std::move(operands),
                                    .skipped = !foreign.has_host_form}));
  if (result != CUDA_SUCCESS || !foreign.has_host_form) return result;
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
  // A lack of memory would be the stream's, and not the call's.
  const absl::Status error = ToStatus(machine, result, "its stream");
  return absl::IsUnimplemented(error) ? error
                                      : absl::InternalError(error.message());
}

}  // namespace sluice::sim
