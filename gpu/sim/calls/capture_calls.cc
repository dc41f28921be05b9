// Stream capture.

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/machine/graph.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

// A capture would not see these, or they wait for the device.
constexpr auto kUnsafeCalls = std::to_array<std::string_view>(
    {"cuEventQuery", "cuMemAllocFromPoolAsync", "cuMemFreeAsync",
     "cuMemFreeHost", "cuMemHostAlloc", "cuMemPoolCreate", "cuMemPoolDestroy",
     "cuMemPoolGetAttribute", "cuMemPoolSetAccess", "cuMemPoolSetAttribute",
     "cuMemPoolTrimTo", "cuModuleLoadData", "cuModuleLoadDataEx",
     "cuModuleUnload", "cuStreamQuery", "cuStreamSynchronize"});

void Join(Capture::Progress& progress, const Capture::Progress& other) {
  progress.resize(std::max(progress.size(), other.size()));
  for (size_t i = 0; i < other.size(); ++i)
    progress[i] = std::max(progress[i], other[i]);
}

void AddBranch(const std::shared_ptr<Capture>& capture, CUstream handle,
               Stream& stream) {
  stream.capture = capture;
  stream.branch = static_cast<int>(capture->streams.size());
  capture->streams.push_back(handle);
  capture->progress.emplace_back(capture->streams.size());
}

bool AllRejoined(const Capture& capture) {
  Capture::Progress all;
  for (const Capture::Progress& progress : capture.progress)
    Join(all, progress);
  Capture::Progress origin = capture.progress[0];
  origin.resize(all.size());
  return origin == all;
}

}  // namespace

CUresult Capture::Add(int branch, const OperationInfo& info, Work work) {
  if (invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  const Node::Kind kind = info.call.starts_with("cuMemcpy") ? Node::Kind::kCopy
                          : info.call.starts_with("cuMemset")
                              ? Node::Kind::kFill
                              : Node::Kind::kKernel;
  nodes.push_back({kind, info.name, info.call, branch, -1, std::move(work)});
  ++progress[branch][branch];
  return CUDA_SUCCESS;
}

CUresult RefuseIfUnsafe(Call& call, std::string_view name) {
  const CUstreamCaptureMode mode = call.thread().capture_mode;
  CUresult result = CUDA_SUCCESS;
  if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) return result;
  for (const std::shared_ptr<Capture>& capture : call.machine().captures) {
    const bool applies = capture->thread == call.thread().number
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (applies && std::ranges::count(kUnsafeCalls, name) > 0)
      result = capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return result;
}

CUresult CaptureRecord(Call& call, Stream& stream, Event& event) {
  Capture& capture = *stream.capture;
  if (capture.invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  event = {.device = event.device,
           .captured = {stream.capture, static_cast<int>(capture.nodes.size()),
                        capture.progress[stream.branch]}};
  const OperationInfo info = call.Describe(stream);
  capture.nodes.push_back(
      {Node::Kind::kRecord, info.name, info.call, stream.branch});
  return CUDA_SUCCESS;
}

CUresult CaptureWait(Call& call, CUstream handle, Stream& stream,
                     const Event& event) {
  const std::shared_ptr<Capture> capture = event.captured.capture.lock();
  if (capture == nullptr)
    return stream.capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  if (stream.capture != nullptr && stream.capture != capture) {
    return stream.capture->Invalidate(
        capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_MERGE));
  }
  if (capture->invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (stream.device() != event.device) return CUDA_ERROR_NOT_SUPPORTED;
  if (stream.capture == nullptr)
    AddBranch(capture, ResolveDefaultStream(call, handle), stream);
  Join(capture->progress[stream.branch], event.captured.progress);
  const OperationInfo info = call.Describe(stream);
  capture->nodes.push_back({Node::Kind::kWait, info.name, info.call,
                            stream.branch, event.captured.node});
  return CUDA_SUCCESS;
}

CUresult StreamBeginCapture(Call& call, CUstream handle,
                            CUstreamCaptureMode mode) {
  if (handle == CU_STREAM_LEGACY) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (mode > CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_INVALID_VALUE;
  if (stream->capture != nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  const auto capture = std::make_shared<Capture>(
      Capture{.mode = mode, .thread = call.thread().number});
  AddBranch(capture, ResolveDefaultStream(call, handle), *stream);
  call.machine().captures.push_back(capture);
  return CUDA_SUCCESS;
}

CUresult StreamIsCapturing(Call& call, CUstream handle,
                           CUstreamCaptureStatus* status) {
  if (status == nullptr) return CUDA_ERROR_INVALID_VALUE;
  Machine& machine = call.machine();
  const Stream* stream =
      call.Find(machine.streams, ResolveDefaultStream(call, handle), "stream");
  if (stream == nullptr) return kStickyError;
  for (const auto& [unused, other] : machine.streams) {
    if (handle == CU_STREAM_LEGACY && other.blocking && other.capture &&
        other.device() == stream->device()) {
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
  }
  *status = stream->capture == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE
            : stream->capture->invalidated
                ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult ExchangeCaptureMode(Call& call, CUstreamCaptureMode* mode) {
  if (mode == nullptr || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
    return CUDA_ERROR_INVALID_VALUE;
  std::swap(*mode, call.thread().capture_mode);
  return CUDA_SUCCESS;
}

CUresult StreamEndCapture(Call& call, CUstream handle, CUgraph* graph) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *graph = nullptr;
  const std::shared_ptr<Capture> capture = stream->capture;
  if (capture == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  if (stream->branch != 0)
    return capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      capture->thread != call.thread().number)
    return capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);

  for (CUstream member : capture->streams) {
    if (Stream* branch = machine.streams.Find(member))
      branch->capture = nullptr;
  }
  std::erase(machine.captures, capture);
  if (capture->invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (!AllRejoined(*capture)) return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  *graph = machine.graphs.Add(
      {stream->device(),
       std::make_shared<std::vector<Node>>(std::move(capture->nodes))});
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
