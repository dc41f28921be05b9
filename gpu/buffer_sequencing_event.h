// The CUDA backend's event: it orders the uses of a buffer across streams.
//
// A buffer is written once. The event recorded after that write is its
// definition event, and every stream that reads the buffer first waits for it.
// Each read records a usage event, which a donor or a free waits for.
//
// Sluice hands out a run's results before it has enqueued the work that writes
// them, so an event starts *unset*. CUDA cannot express that: it treats an
// unrecorded event as complete, and a wait for one does nothing. The unset
// state therefore lives on the host. The event becomes, once, either *recorded*
// on a stream or *failed*, and only a recorded event has a CUDA handle. One
// that is defined with OK and no handle stands for memory that is always ready.
//
// The methods marked "blocks" wait on the host while the event is unset. None
// waits for the GPU. The runtime itself never blocks there: it defers its work
// until the event is defined, so that no stream ever waits for the host.

#ifndef SLUICE_GPU_BUFFER_SEQUENCING_EVENT_H_
#define SLUICE_GPU_BUFFER_SEQUENCING_EVENT_H_

#include <compare>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "sluice/gpu/gpu_stream.h"
#include "sluice/runtime/async/work_runner.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/ref.h"

namespace sluice::gpu {

class BufferSequencingEvent final : public DeviceEvent {
 public:
  // `runner` runs deferred tasks, and lives as long as `backend` does.
  BufferSequencingEvent(internal::Backend& backend,
                        internal::WorkRunner& runner,
                        internal::ValueOrigin origin)
      : DeviceEvent(origin), backend_(&backend), runner_(runner) {}

  void SetSequencingEvent(Ref<GpuMark> mark) { SetMark(std::move(mark)); }

  // Null unless the event is recorded.
  GpuStream* definition_stream() const;

  // Assigned with the recording, and 0 without one. It gives the order of the
  // events of one stream, and says nothing across streams.
  uint64_t sequence_number() const;
  std::strong_ordering operator<=>(const BufferSequencingEvent& other) const {
    return sequence_number() <=> other.sequence_number();
  }

  // Blocks. Gives `stream` at most one device-side wait, however often it asks.
  // If the driver refuses, the stream does not count as having waited. A failed
  // event adds nothing and gives OK.
  absl::Status WaitForEventOnStream(GpuStream& stream);

  // Blocks. Never remembered, since the owner may destroy the stream and a new
  // one may get the same handle.
  absl::Status WaitForEventOnExternalStream(void* stream) override;

  // Blocks, then polls once. True for a failed event.
  bool IsComplete();

  // Blocks. Whether work on `stream` needs no further wait for this event.
  bool IsPredeterminedErrorOrDefinedOn(GpuStream& stream);

  // Calls `task` now if the event is defined, and otherwise on the runner once
  // it is. No lock is held.
  template <typename Function>
  void ExecuteOrAddToFutureTasks(Function task) {
    if (IsDefined()) {
      AndThen(std::move(task));
      return;
    }
    AndThen([self = Ref(this), task = std::move(task)]() mutable {
      self->runner_.Schedule(std::move(task));
    });
  }

 private:
  const GpuMark* gpu_mark() const {
    return IsDefined() ? static_cast<const GpuMark*>(mark()) : nullptr;
  }

  const Ref<internal::Backend> backend_;
  internal::WorkRunner& runner_;
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_BUFFER_SEQUENCING_EVENT_H_
