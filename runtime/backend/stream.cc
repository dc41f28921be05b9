#include "sluice/runtime/backend/stream.h"

#include <utility>

#include "absl/status/status.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::internal {

absl::Status RecordOrFail(Stream& stream, const Ref<DeviceEvent>& event,
                          absl::Status status) {
  if (status.ok()) status = stream.Record(*event);
  if (!status.ok()) {
    stream.Drain()->AndThen(
        [event, status] { event->SetDefinedStatus(status); });
  }
  return status;
}

absl::Status WaitForStream(Stream& waiter, Stream& other) {
  if (&waiter == &other) return absl::OkStatus();
  const Ref<DeviceEvent> event = other.device().NewEvent({"another stream"});
  SLUICE_RETURN_IF_ERROR(other.Record(*event));
  return waiter.Wait(*event);
}

}  // namespace sluice::internal
