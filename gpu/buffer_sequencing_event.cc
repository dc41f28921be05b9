#include "sluice/gpu/buffer_sequencing_event.h"

#include <cuda.h>

#include <cstdint>

#include "absl/status/status.h"
#include "sluice/runtime/base/fork.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::gpu {

GpuStream* BufferSequencingEvent::definition_stream() const {
  const GpuMark* mark = gpu_mark();
  return mark != nullptr ? &mark->gpu_stream() : nullptr;
}

uint64_t BufferSequencingEvent::sequence_number() const {
  const GpuMark* mark = gpu_mark();
  return mark != nullptr ? mark->sequence() : 0;
}

absl::Status BufferSequencingEvent::WaitForEventOnStream(GpuStream& stream) {
  if (absl::Status status = Wait(); !IsDefined()) return status;
  const GpuMark* mark = gpu_mark();
  return mark != nullptr ? stream.WaitForMark(*mark) : absl::OkStatus();
}

absl::Status BufferSequencingEvent::WaitForEventOnExternalStream(void* stream) {
  if (inherited()) return internal::InheritedHandleError();
  SLUICE_RETURN_IF_ERROR(Wait());
  const GpuMark* mark = gpu_mark();
  if (mark == nullptr) return absl::OkStatus();

  const Context& context = mark->gpu_stream().context();
  const Driver& driver = context.driver();
  const auto wait = [&] {
    return driver.ToStatus(
        driver.stream_wait_event(static_cast<CUstream>(stream), mark->event(),
                                 CU_EVENT_WAIT_DEFAULT),
        "cuStreamWaitEvent on the caller's stream");
  };
  // A default stream's handle means that of the caller's own context.
  CUcontext current = nullptr;
  SLUICE_RETURN_IF_ERROR(
      driver.ToStatus(driver.ctx_get_current(&current), "cuCtxGetCurrent"));
  return current != nullptr ? wait() : context.With(wait);
}

bool BufferSequencingEvent::IsComplete() {
  Wait().IgnoreError();
  if (IsKnownComplete()) return true;
  const GpuMark* mark = gpu_mark();
  return mark != nullptr && mark->Poll().has_value();
}

bool BufferSequencingEvent::IsPredeterminedErrorOrDefinedOn(GpuStream& stream) {
  Wait().IgnoreError();
  if (IsKnownComplete()) return true;
  const GpuMark* mark = gpu_mark();
  return mark != nullptr && stream.IsBehind(*mark);
}

}  // namespace sluice::gpu
