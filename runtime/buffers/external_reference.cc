#include "sluice/runtime/external_reference.h"

#include <memory>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/status_macros.h"

namespace sluice {

using internal::ScopedHold;

absl::StatusOr<std::unique_ptr<ExternalReference>>
Buffer::AcquireExternalReference() {
  ScopedHold hold = GetBufferWithHold(ScopedHold::Type::kExternal);
  if (!hold.ok()) return hold.status();
  // An external hold does not stop a deletion, so the read takes its own.
  SLUICE_ASSIGN_OR_RETURN(Read read, BeginRead(nullptr));
  return absl::WrapUnique(new ExternalReference(
      Ref<Buffer>(this), std::move(hold), std::move(read)));
}

ExternalReference::ExternalReference(Ref<Buffer> buffer, ScopedHold hold,
                                     Buffer::Read read)
    : buffer_(std::move(buffer)),
      read_(std::move(read)),
      hold_(std::move(hold)) {}

ExternalReference::~ExternalReference() {
  // The free comes after whatever this thread has seen finish.
  if (!buffer_->inherited()) read_.raw_buffer->FreeAfter(internal::EventSpan());
}

Future<> ExternalReference::GetReadyFuture() const {
  return Future<>(internal::AllComplete(read_.definition_events));
}

absl::Status ExternalReference::WaitOnExternalStream(void* stream) const {
  for (const Ref<DeviceEvent>& event : read_.definition_events) {
    SLUICE_RETURN_IF_ERROR(event->WaitForEventOnExternalStream(stream));
  }
  return absl::OkStatus();
}

}  // namespace sluice
