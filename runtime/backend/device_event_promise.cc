#include "sluice/runtime/device_event_promise.h"

#include <utility>

#include "absl/status/status.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/base/errors.h"

namespace sluice {
namespace {

using internal::Backend;

// Only a mark of the same backend can be waited for on its streams.
void Follow(const Ref<DeviceEvent>& source, Ref<DeviceEvent> target,
            Ref<Backend> backend) {
  if (source->inherited()) {
    target->SetDefinedStatus(internal::InheritedHandleError());
    return;
  }
  internal::WaitGraph::AddEdge(*target, *source);
  source->AndThen(
      [source, target = std::move(target), backend = std::move(backend)] {
        const internal::StreamMark* mark = source->mark();
        if (mark == nullptr ||
            &mark->stream().device().backend() == backend.get()) {
          target->SetFrom(*source);
        } else {
          internal::Forward(source->Completion(), target);
        }
      });
}

absl::Status AlreadyConsumed() {
  return internal::FailedPrecondition("the event set was already consumed");
}

}  // namespace

DeviceEventPromise::DeviceEventPromise(Device& device, const char* label)
    : event_(device.NewEvent({.label = label, .set_by_user = true})),
      backend_(&device.backend()) {
  if (backend_->inherited()) SetError(internal::InheritedHandleError());
}

DeviceEventPromise& DeviceEventPromise::operator=(
    DeviceEventPromise other) noexcept {
  std::swap(event_, other.event_);
  std::swap(backend_, other.backend_);
  return *this;
}

DeviceEventPromise::~DeviceEventPromise() {
  if (!backend_) return;
  SetError(absl::AbortedError("an event promise was dropped unfulfilled"));
}

void DeviceEventPromise::Set(const Ref<DeviceEvent>& other) {
  if (!other) {
    SetError(absl::OkStatus());
    return;
  }
  bool circular = false;
  if (backend_ && !other->inherited()) {
    // With the edge in first, one of two racing promises sees their cycle.
    internal::WaitGraph::AddEdge(*event_, *other);
    internal::WaitGraph::Walk(*other, [&](internal::AsyncValue& value) {
      circular = &value == event_.get();
      return !circular;
    });
  }
  if (circular) {
    SetError(internal::FailedPrecondition(
        "an event promise was set to an event that waits for it"));
  } else if (Ref<Backend> backend = std::move(backend_);
             backend && !event_->inherited()) {
    Follow(other, event_, std::move(backend));
  }
}

void DeviceEventPromise::SetError(absl::Status error) {
  const Ref<Backend> backend = std::move(backend_);
  if (!backend || event_->inherited()) return;
  Ref<DeviceEvent>(event_)->SetDefinedStatus(std::move(error));
}

absl::Status DeviceEventSet::Add(Ref<DeviceEvent> event) {
  if (consumed_) return AlreadyConsumed();
  if (event) events_.push_back(std::move(event));
  return absl::OkStatus();
}

Future<> DeviceEventSet::Consume() {
  if (std::exchange(consumed_, true)) return Future<>(AlreadyConsumed());
  return Future<>(internal::AllComplete(std::exchange(events_, {})));
}

namespace internal {

Ref<DeviceEvent> ImportEvent(Device& device, const Ref<DeviceEvent>& event) {
  Ref<DeviceEvent> imported = device.NewEvent({event->origin().label});
  Follow(event, imported, Ref<Backend>(&device.backend()));
  return imported;
}

Ref<DeviceEvent> EventAfter(Device& device, const char* label,
                            const Ref<AsyncValue>& value) {
  Ref<DeviceEvent> event = device.NewEvent({label});
  Forward(value, event);
  return event;
}

}  // namespace internal
}  // namespace sluice
