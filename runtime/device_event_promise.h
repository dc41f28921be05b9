// Events that the user defines, and sets of events.

#ifndef SLUICE_RUNTIME_DEVICE_EVENT_PROMISE_H_
#define SLUICE_RUNTIME_DEVICE_EVENT_PROMISE_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/ref.h"

namespace sluice {

// Owes one event of a device. Move-only, and used by one thread at a time. Only
// the first Set has an effect, and a promise that is dropped before it fails
// the event with ABORTED.
class DeviceEventPromise {
 public:
  // `label` is a noun phrase with static lifetime, for diagnostics.
  explicit DeviceEventPromise(Device& device,
                              const char* label = "an event promise");
  DeviceEventPromise(DeviceEventPromise&&) = default;
  DeviceEventPromise& operator=(DeviceEventPromise other) noexcept;
  ~DeviceEventPromise();

  const Ref<DeviceEvent>& event() const { return event_; }

  // The event takes on the outcome of `other`, which may still be unset and
  // may belong to another client. Null counts as ready.
  void Set(const Ref<DeviceEvent>& other);
  void SetReady() { Set(nullptr); }
  void SetError(absl::Status error);

 private:
  Ref<DeviceEvent> event_;
  Ref<internal::Backend> backend_;  // Null once the promise is kept.
};

// Collects events, and is consumed once. Not thread-safe.
class DeviceEventSet {
 public:
  // FAILED_PRECONDITION once the set is consumed.
  absl::Status Add(Ref<DeviceEvent> event);

  // Ready when all the events are, with the first error in their order. A
  // second call gives FAILED_PRECONDITION.
  Future<> Consume();

 private:
  internal::EventList events_;
  bool consumed_ = false;
};

namespace internal {

// An event of `device` that stands for `event`, whatever its client.
Ref<DeviceEvent> ImportEvent(Device& device, const Ref<DeviceEvent>& event);

// An event of `device` that is defined, and complete, when `value` resolves.
Ref<DeviceEvent> EventAfter(Device& device, const char* label,
                            const Ref<AsyncValue>& value);

}  // namespace internal
}  // namespace sluice

#endif  // SLUICE_RUNTIME_DEVICE_EVENT_PROMISE_H_
