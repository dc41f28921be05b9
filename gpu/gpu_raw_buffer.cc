#include "sluice/gpu/gpu_raw_buffer.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/gpu/buffer_sequencing_event.h"
#include "sluice/gpu/gpu_device.h"
#include "sluice/runtime/backend/transfer_steps.h"

namespace sluice::gpu {

GpuRawBuffer::GpuRawBuffer(GpuMemorySpace& space, size_t size,
                           Ref<internal::AsyncValue> allocation)
    : RawBuffer(space, size, std::move(allocation)), space_(space) {}

GpuRawBuffer::~GpuRawBuffer() {
  if (address() == nullptr) return;
  space_.Free(address(), size(), *stream_);
  space_.Unreserve(size());
}

absl::StatusOr<void*> GpuRawBuffer::AllocateMemory(internal::Stream& stream) {
  stream_ = static_cast<GpuStream*>(&stream);
  SLUICE_ASSIGN_OR_RETURN(void* data, space_.Allocate(size(), *stream_));
  allocated_ = stream_->NotePlace();
  return data;
}

// An event that was recorded only now would also be behind every run that has
// been enqueued since the allocation.
Ref<DeviceEvent> GpuRawBuffer::MakeAllocationReadyEvent() {
  if (inherited() || size() == 0) return RawBuffer::MakeAllocationReadyEvent();
  Device& device = space_.device();
  Ref<DeviceEvent> event = device.NewEvent({"an allocation"});
  WhenReady(device.backend(), allocation(), event, [self = Ref(this), event] {
    absl::StatusOr<Ref<GpuMark>> mark =
        self->stream_->MarkAt(*self->allocated_);
    if (mark.ok()) {
      static_cast<BufferSequencingEvent&>(*event).SetSequencingEvent(
          *std::move(mark));
    } else {
      RecordOrFail(*self->stream_, event, mark.status()).IgnoreError();
    }
  });
  return event;
}

// Memory that one stream used last is freed on it. Otherwise a stream kept for
// the purpose does the waiting, so that no useful work waits for a free.
void GpuRawBuffer::DeleteAfter(internal::EventSpan uses) {
  if (uses.empty()) {
    delete this;
    return;
  }
  auto& device = static_cast<GpuDevice&>(space_.device());
  auto* stream = static_cast<GpuStream*>(&uses.front()->mark()->stream());
  if (uses.size() > 1 || &stream->device() != &device) {
    stream = &device.stream(GpuDevice::kRelease);
  }
  // A limit counts the memory until the next run could really have it.
  const bool counts_as_free =
      !space_.has_limit() || stream == &device.stream(GpuDevice::kCompute);
  if (counts_as_free && std::ranges::all_of(uses, [&](const auto& use) {
        return stream->Wait(*use).ok();
      })) {
    stream_ = stream;
    delete this;
  } else {
    RawBuffer::DeleteAfter(uses);
  }
}

}  // namespace sluice::gpu
