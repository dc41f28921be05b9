// The CPU backend's events. Work is finished by the time it is recorded, so an
// event is ready as soon as it is defined.

#ifndef SLUICE_CPU_CPU_EVENT_H_
#define SLUICE_CPU_CPU_EVENT_H_

#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/device_event_promise.h"
#include "sluice/runtime/ref.h"

namespace sluice::cpu {

class CpuTrackedDeviceEvent final : public DeviceEvent {
 public:
  explicit CpuTrackedDeviceEvent(internal::ValueOrigin origin)
      : DeviceEvent(origin) {}

  Ref<AsyncValue> Completion() override {
    return inherited() ? DeviceEvent::Completion() : Ref<AsyncValue>(this);
  }
};

// Promises and sets of events need nothing of their own on this backend.
using CpuTrackedDeviceEventPromise = DeviceEventPromise;
using CpuTrackedDeviceEventSet = DeviceEventSet;

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_CPU_EVENT_H_
