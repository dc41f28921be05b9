#include "sluice/runtime/device_event.h"

#include <utility>

#include "absl/status/status.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/unseen_errors.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/base/errors.h"

namespace sluice {

using internal::AsyncValue;

absl::Status DeviceEvent::GetDefinedStatus() const {
  if (IsDefined()) return internal::MarkSeen(status());
  return internal::FailedPrecondition("the event for ", label(),
                                      " is not yet recorded or failed");
}

absl::Status DeviceEvent::WaitForEventOnExternalStream(void* stream) {
  return GetReadyFuture().Await();
}

void DeviceEvent::SetFrom(const DeviceEvent& other) {
  mark_ = other.mark_;
  Resolve(other.status());
}

void DeviceEvent::SetMark(Ref<internal::StreamMark> mark) {
  mark_ = std::move(mark);
  Resolve();
}

Ref<AsyncValue> DeviceEvent::Completion() {
  if (inherited())
    return internal::ResolvedValue(internal::InheritedHandleError());
  if (!IsDefined()) {
    auto completion = internal::MakeRef<AsyncValue>(
        internal::ValueOrigin{origin().label, origin().run_id});
    internal::WaitGraph::AddEdge(*completion, *this);
    AndThen([self = Ref<DeviceEvent>(this), completion] {
      internal::Forward(self->Completion(), completion);
    });
    return completion;
  }
  if (!mark_) return Ref<AsyncValue>(this);
  mark_->Watch();
  return mark_;
}

namespace internal {

Ref<AsyncValue> AllDefined(EventSpan events) {
  return AfterAll(ValueList(events.begin(), events.end()));
}

Ref<AsyncValue> AllComplete(EventSpan events) {
  if (events.size() == 1) return events.front()->Completion();
  ValueList values;
  values.reserve(events.size());
  for (const Ref<DeviceEvent>& event : events) {
    values.push_back(event->Completion());
  }
  return AfterAll(std::move(values));
}

}  // namespace internal
}  // namespace sluice
