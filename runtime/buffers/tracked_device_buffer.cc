#include "sluice/runtime/buffers/tracked_device_buffer.h"

#include <memory>
#include <utility>

#include "sluice/runtime/device_event_promise.h"

namespace sluice::internal {

TrackedDeviceBuffer::TrackedDeviceBuffer(Ref<RawBuffer> raw_buffer,
                                         EventList definition_events)
    : raw_buffer_(std::move(raw_buffer)),
      definition_events_(std::move(definition_events)) {}

void TrackedDeviceBuffer::AddUsageEvent(Ref<DeviceEvent> event) {
  if (event) {
    uses_.Add(std::move(event));
  } else {
    uses_.AddFinishedUse();
  }
}

void TrackedDeviceBuffer::Delete() {
  const Ref<RawBuffer> raw_buffer = std::move(raw_buffer_);
  if (!raw_buffer) return;
  const HostOrder::Scope scope;
  const EventSpan uses = uses_.events();
  if (!uses.empty()) raw_buffer->FreeAfter(uses);
  raw_buffer->FreeAfter(definition_events_);
}

std::unique_ptr<AbstractTrackedDeviceBuffer>
TrackedDeviceBuffer::CloneWithControlDependency(
    const Future<>& dependency) const {
  EventList events = definition_events_;
  events.push_back(EventAfter(raw_buffer_->memory_space().device(),
                              "a control dependency", dependency.state()));
  auto clone =
      std::make_unique<TrackedDeviceBuffer>(raw_buffer_, std::move(events));
  clone->uses_ = uses_;
  return clone;
}

}  // namespace sluice::internal
