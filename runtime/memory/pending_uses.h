// The events after which some memory is no longer in use.
//
// The list stays short however many uses there are. It drops an event that is
// known to be complete, or that a later one on the same stream covers. It never
// drops an unset event. Errors mean nothing here: a failed use has ended.
// Not thread-safe.

#ifndef SLUICE_RUNTIME_MEMORY_PENDING_USES_H_
#define SLUICE_RUNTIME_MEMORY_PENDING_USES_H_

#include <cstddef>

#include "sluice/runtime/base/host_order.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

class PendingUses {
 public:
  void Add(Ref<DeviceEvent> event);

  // Adds a use by the host that has ended, as the calling thread knows.
  void AddFinishedUse() { dropped_.Join(HostOrder::Current()); }

  void Prune();

  // The caller learns the HostOrder of the uses that were dropped.
  const EventList& events() const {
    dropped_.Adopt();
    return events_;
  }

 private:
  EventList events_;
  HostOrder dropped_;
  size_t prune_at_ = 2;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_MEMORY_PENDING_USES_H_
