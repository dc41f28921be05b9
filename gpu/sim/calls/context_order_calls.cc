// The order that spans a context's streams: that of the default streams, and of
// the calls that wait for the whole context.

#include <cuda.h>

#include <memory>
#include <string>
#include <utility>

#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {
namespace {

// Makes the stream that `handle` names, unless it exists.
CUstream Implicit(Machine& machine, CUstream& handle, int device,
                  std::string name, bool blocking = false) {
  if (machine.streams.Find(handle) == nullptr) {
    handle = machine.streams.Add(
        {.queue = machine.scheduler.MakeQueue(device, std::move(name)),
         .blocking = blocking,
         .implicit = true});
  }
  return handle;
}

void Follow(Call& call, Stream& stream, const Stream& other) {
  const Moment& end = other.order.last;
  if (!end.operation || end.operation->IsBefore(stream.order.last.clock))
    return;
  call.machine().order.AddToStream(call.Describe(stream), stream.order, &end);
  call.machine().scheduler.Enqueue(stream.queue, nullptr, EndOf(other.queue));
}

// Returns a stream that is behind all of the context's work. A capture of any
// mode and on any thread forbids that: it is spoilt, and the result is null.
CUstream JoinContext(Call& call, int device) {
  Machine& machine = call.machine();
  bool captures = false;
  for (const auto& [unused, stream] : machine.streams) {
    if (stream.device() != device || stream.capture == nullptr) continue;
    stream.capture->invalidated = captures = true;
  }
  if (captures) return nullptr;
  PrimaryContext& context = machine.contexts[device];
  Stream& last = *machine.streams.Find(
      Implicit(machine, context.last, device, "the whole context"));
  for (const auto& [unused, stream] : machine.streams) {
    if (stream.device() == device) Follow(call, last, stream);
  }
  for (const Stream& stream : std::exchange(context.destroyed, {})) {
    Follow(call, last, stream);
  }
  return context.last;
}

}  // namespace

CUstream ResolveDefaultStream(Call& call, CUstream handle) {
  Machine& machine = call.machine();
  const int device = call.thread().device;
  if (device >= 0 && handle == CU_STREAM_LEGACY) {
    return Implicit(machine, machine.contexts[device].legacy, device, "legacy");
  }
  if (device >= 0 && handle == CU_STREAM_PER_THREAD) {
    return Implicit(machine, call.thread().default_streams[device], device,
                    "per-thread", /*blocking=*/true);
  }
  return handle;
}

bool FollowLegacyRules(Call& call, Stream& stream) {
  Machine& machine = call.machine();
  const Stream* legacy =
      machine.streams.Find(machine.contexts[stream.device()].legacy);
  if (legacy == nullptr || stream.capture != nullptr) return true;
  if (stream.blocking) Follow(call, stream, *legacy);
  if (&stream != legacy) return true;
  for (const auto& [unused, other] : machine.streams) {
    if (!other.blocking || other.device() != stream.device()) continue;
    if (other.capture != nullptr) {
      call.Report(Finding::Kind::kMisuse,
                  "uses the legacy default stream while a blocking stream is "
                  "capturing, which spoils the capture",
                  "ask cuStreamIsCapturing first");
      return false;
    }
    Follow(call, stream, other);
  }
  return true;
}

CUresult CtxSynchronize(Call& call) {
  CUstream const last = JoinContext(call, call.thread().device);
  return last == nullptr ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                         : StreamSynchronize(call, last);
}

CUresult CtxRecordEvent(Call& call, CUcontext context, CUevent event) {
  const int device = call.machine().DeviceOf(context);
  if (device < 0 || call.machine().contexts[device].references == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  CUstream const last = JoinContext(call, device);
  return last == nullptr ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                         : EventRecord(call, event, last);
}

}  // namespace sluice::sim
