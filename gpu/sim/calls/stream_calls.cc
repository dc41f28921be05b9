// Streams and events.

#include <cuda.h>

#include <chrono>
#include <functional>
#include <memory>
#include <ratio>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/calls/await_marker.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {
namespace {

CUresult ReportUnrecorded(Call& call, const OperationInfo& operation,
                          std::string_view verb) {
  return call.machine().Report(CallFinding(
      Finding::Kind::kUnrecordedEvent, operation,
      absl::StrCat(
          verb,
          " an event that was never recorded, which CUDA counts as complete"),
      "wait on the host until the event has been recorded"));
}

}  // namespace

CUresult StreamCreate(Call& call, CUstream* handle, unsigned flags) {
  if (handle == nullptr || (flags & ~CU_STREAM_NON_BLOCKING) != 0)
    return CUDA_ERROR_INVALID_VALUE;
  Machine& machine = call.machine();
  const int device = call.thread().device;
  if (!call.Drain(device)) return kStickyError;
  *handle = machine.streams.Add(
      {.queue = machine.scheduler.MakeQueue(
           device, absl::StrCat("unnamed", ++machine.streams_created)),
       .blocking = flags == CU_STREAM_DEFAULT});
  return CUDA_SUCCESS;
}

CUresult StreamDestroy(Call& call, CUstream handle) {
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
    return CUDA_ERROR_INVALID_HANDLE;
  const Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (stream->capture != nullptr) {
    std::erase(call.machine().captures, stream->capture);
    call.Report(Finding::Kind::kMisuse, "destroys a stream that is capturing",
                "end the capture first, even if it has failed");
  }
  call.machine().contexts[stream->device()].destroyed.push_back(*stream);
  call.machine().streams.Erase(handle);
  return CUDA_SUCCESS;
}

CUresult StreamWaitEvent(Call& call, CUstream stream_handle,
                         CUevent event_handle, unsigned flags) {
  if (flags != CU_EVENT_WAIT_DEFAULT) return CUDA_ERROR_INVALID_VALUE;
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(stream_handle);
  if (stream == nullptr) return kStickyError;
  const Event* event = call.Find(machine.events, event_handle, "event");
  if (event == nullptr) return kStickyError;
  if (stream->capture != nullptr || !event->captured.capture.expired())
    return CaptureWait(call, stream_handle, *stream, *event);
  if (!event->recorded.operation)
    return ReportUnrecorded(call, call.Describe(*stream), "waits for");

  const bool ignored = machine.waits_until_ignored == 1;
  if (machine.waits_until_ignored > 0) --machine.waits_until_ignored;
  if (ignored) {
    machine.order.AddToStream(call.Describe(*stream), stream->order);
    machine.order.LogIgnoredWait(event->recorded.operation->info);
    return CUDA_SUCCESS;
  }
  machine.order.AddToStream(call.Describe(*stream), stream->order,
                            &event->recorded);
  machine.scheduler.Enqueue(stream->queue, nullptr, event->marker);
  return CUDA_SUCCESS;
}

CUresult StreamSynchronize(Call& call, CUstream handle) {
  Machine& machine = call.machine();
  const Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (stream->capture != nullptr)
    return stream->capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  // Copies, because other threads may use the stream while this one waits.
  const Marker end = EndOf(stream->queue);
  const Clock clock = stream->order.last.clock;
  if (const CUresult result = AwaitMarker(call, end); result != CUDA_SUCCESS)
    return result;
  clock.TellThisThread();
  for (const auto& [unused, pool] : machine.pools) {
    if (pool->device == end.queue->device)
      machine.heap.Trim(*pool, pool->release_threshold);
  }
  return CUDA_SUCCESS;
}

CUresult StreamQuery(Call& call, CUstream handle) {
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (stream->capture != nullptr)
    return stream->capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (!call.machine().scheduler.Poll(EndOf(stream->queue), ++stream->polls))
    return call.machine().failed ? kStickyError : CUDA_ERROR_NOT_READY;
  stream->polls = 0;
  stream->order.last.clock.TellThisThread();
  return CUDA_SUCCESS;
}

CUresult EventCreate(Call& call, CUevent* handle, unsigned flags) {
  constexpr unsigned kKnown =
      CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
  const bool timed_across_processes = (flags & CU_EVENT_INTERPROCESS) != 0 &&
                                      (flags & CU_EVENT_DISABLE_TIMING) == 0;
  if (handle == nullptr || (flags & ~kKnown) != 0 || timed_across_processes)
    return CUDA_ERROR_INVALID_VALUE;
  *handle = call.machine().events.Add(
      {.device = call.thread().device,
       .timed = (flags & CU_EVENT_DISABLE_TIMING) == 0});
  return CUDA_SUCCESS;
}

CUresult EventDestroy(Call& call, CUevent handle) {
  if (call.Find(call.machine().events, handle, "event") == nullptr)
    return kStickyError;
  call.machine().events.Erase(handle);
  return CUDA_SUCCESS;
}

CUresult EventRecord(Call& call, CUevent event_handle, CUstream stream_handle) {
  Stream* stream = call.FindStream(stream_handle);
  if (stream == nullptr) return kStickyError;
  Event* event = call.Find(call.machine().events, event_handle, "event");
  if (event == nullptr) return kStickyError;
  if (event->device != stream->device()) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->capture != nullptr) return CaptureRecord(call, *stream, *event);
  event->captured = {};
  std::function<void()> run;
  if (event->timed) {
    event->time = std::make_shared<std::chrono::steady_clock::time_point>();
    run = [time = event->time] { *time = std::chrono::steady_clock::now(); };
  }
  const CUresult result =
      call.Enqueue(*stream, [](AccessCheck&) {}, std::move(run));
  event->recorded = stream->order.last;
  event->marker = EndOf(stream->queue);
  event->polls = 0;
  return result;
}

CUresult EventQuery(Call& call, CUevent handle) {
  Machine& machine = call.machine();
  Event* event = call.Find(machine.events, handle, "event");
  if (event == nullptr) return kStickyError;
  if (const auto capture = event->captured.capture.lock())
    return capture->Invalidate(CUDA_ERROR_CAPTURED_EVENT);
  if (!event->recorded.operation) {
    return machine.failed ? kStickyError
                          : ReportUnrecorded(call, call.Describe(), "queries");
  }
  if (!machine.scheduler.Poll(event->marker, ++event->polls)) {
    return machine.failed ? kStickyError : CUDA_ERROR_NOT_READY;
  }
  event->recorded.clock.TellThisThread();
  return CUDA_SUCCESS;
}

// Unlike a query, it tells the caller nothing about order.
CUresult EventElapsedTime(Call& call, float* milliseconds, CUevent start_handle,
                          CUevent end_handle) {
  if (milliseconds == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const Event* start = call.Find(call.machine().events, start_handle, "event");
  if (start == nullptr) return kStickyError;
  const Event* end = call.Find(call.machine().events, end_handle, "event");
  if (end == nullptr) return kStickyError;
  if (!start->time || !end->time || start->device != end->device)
    return CUDA_ERROR_INVALID_HANDLE;
  if (!start->marker.reached() || !end->marker.reached())
    return CUDA_ERROR_NOT_READY;
  *milliseconds =
      std::chrono::duration<float, std::milli>(*end->time - *start->time)
          .count();
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
