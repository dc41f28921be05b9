// A buffer's memory, together with the events that order its uses.
//
// The memory is written once. Its *definition events* follow that write, and
// every reader waits for them. Each read adds a *usage event*, and whoever
// overwrites or frees the memory waits for those too.
//
// A tracked buffer has no lock of its own; Buffer's holds guard it.

#ifndef SLUICE_RUNTIME_BUFFERS_TRACKED_DEVICE_BUFFER_H_
#define SLUICE_RUNTIME_BUFFERS_TRACKED_DEVICE_BUFFER_H_

#include <memory>
#include <utility>

#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/memory/pending_uses.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

class AbstractTrackedDeviceBuffer : public Pooled {
 public:
  virtual ~AbstractTrackedDeviceBuffer() = default;

  virtual const Ref<RawBuffer>& raw_buffer() const = 0;
  virtual EventSpan definition_events() const = 0;
  virtual EventSpan usage_events() const = 0;

  // Null stands for a use by the calling thread that has already ended.
  virtual void AddUsageEvent(Ref<DeviceEvent> event) = 0;

  // The donor has taken the memory, and answers for the events from now on.
  virtual void ConfirmDonation() = 0;

  // Lets the memory go once all events have completed. Does not block.
  virtual void Delete() = 0;

  // The same memory and events, defined only after `dependency` too.
  virtual std::unique_ptr<AbstractTrackedDeviceBuffer>
  CloneWithControlDependency(const Future<>& dependency) const = 0;
};

// Serves every backend: they differ only in their events and raw buffers.
class TrackedDeviceBuffer final : public AbstractTrackedDeviceBuffer {
 public:
  TrackedDeviceBuffer(Ref<RawBuffer> raw_buffer, EventList definition_events);
  TrackedDeviceBuffer(Ref<RawBuffer> raw_buffer,
                      Ref<DeviceEvent> definition_event)
      : raw_buffer_(std::move(raw_buffer)) {
    definition_events_.push_back(std::move(definition_event));
  }
  ~TrackedDeviceBuffer() override { Delete(); }

  const Ref<RawBuffer>& raw_buffer() const override { return raw_buffer_; }
  EventSpan definition_events() const override { return definition_events_; }
  EventSpan usage_events() const override { return uses_.events(); }
  void AddUsageEvent(Ref<DeviceEvent> event) override;
  void ConfirmDonation() override { raw_buffer_ = nullptr; }
  void Delete() override;
  std::unique_ptr<AbstractTrackedDeviceBuffer> CloneWithControlDependency(
      const Future<>& dependency) const override;

 private:
  Ref<RawBuffer> raw_buffer_;
  EventList definition_events_;
  PendingUses uses_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BUFFERS_TRACKED_DEVICE_BUFFER_H_
