#include "sluice/runtime/buffer.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/buffers/tracked_device_buffer.h"
#include "sluice/runtime/device_event_promise.h"

namespace sluice {

using internal::EventList;
using internal::InvalidArgument;
using internal::MakeRef;
using internal::ScopedHold;
using internal::TrackedDeviceBuffer;

Buffer::Buffer(const Shape& shape,
               std::unique_ptr<internal::AbstractTrackedDeviceBuffer> tracked)
    : space_(tracked->raw_buffer()->memory_space()),
      backend_(&space_.device().backend()),
      shape_(shape),
      tracked_(std::move(tracked)) {
  tracked_->raw_buffer()->SetShape(shape);
}

[[gnu::flatten]] Buffer::Buffer(const Shape& shape, Ref<RawBuffer> raw_buffer,
                                Ref<DeviceEvent> definition_event)
    : Buffer(shape, std::make_unique<TrackedDeviceBuffer>(
                        std::move(raw_buffer), std::move(definition_event))) {}

absl::StatusOr<Ref<Buffer>> Buffer::FromRawBuffer(
    const Shape& shape, Ref<RawBuffer> raw_buffer,
    absl::Span<const Ref<DeviceEvent>> definition_events) {
  SLUICE_RETURN_IF_ERROR(shape.Validate());
  if (!raw_buffer) return InvalidArgument("the raw buffer is null");
  if (raw_buffer->inherited()) return internal::InheritedHandleError();
  if (raw_buffer->size() != shape.byte_size()) {
    return InvalidArgument("shape ", shape, " needs ", shape.byte_size(),
                           " bytes, but the raw buffer has ",
                           raw_buffer->size());
  }
  EventList events = {raw_buffer->MakeAllocationReadyEvent()};
  Device& device = raw_buffer->memory_space().device();
  for (const Ref<DeviceEvent>& event : definition_events) {
    if (event) events.push_back(internal::ImportEvent(device, event));
  }
  return MakeRef<Buffer>(shape, std::make_unique<TrackedDeviceBuffer>(
                                    std::move(raw_buffer), std::move(events)));
}

std::string Buffer::ToString() const {
  return absl::StrCat("buffer ", shape_, " in the ", space_.ToString());
}

void Buffer::Delete() {
  if (const auto tracked = Release()) tracked->Delete();
}

Future<> Buffer::GetReadyFuture() {
  ScopedHold hold = GetBufferWithHold(ScopedHold::Type::kUsage);
  if (!hold.ok()) return Future<>(hold.status());
  const internal::EventSpan held = hold.tracked().definition_events();
  const EventList events(held.begin(), held.end());
  hold.Release();
  return Future<>(internal::AllComplete(events));
}

absl::StatusOr<Buffer::Read> Buffer::BeginRead(Ref<DeviceEvent> usage_event) {
  ScopedHold hold = GetBufferWithHold(ScopedHold::Type::kUsage);
  if (!hold.ok()) return hold.status();
  const internal::EventSpan events = hold.tracked().definition_events();
  Read read = {hold.tracked().raw_buffer(), {events.begin(), events.end()}};
  hold.ConvertUsageHold(std::move(usage_event));
  return read;
}

absl::StatusOr<Ref<Buffer>> Buffer::CopyTo(MemorySpace& destination) {
  if (&destination.device().backend() != backend_.get()) {
    return InvalidArgument("cannot copy the ", ToString(), " to the ",
                           destination.ToString(), " of another client");
  }
  // The device that owns the memory being written, or else read, does the copy.
  Device& device = destination.kind() == MemoryKind::kDevice
                       ? destination.device()
                       : space_.device();
  const Ref<DeviceEvent> done = device.NewEvent({"a copy"});
  SLUICE_ASSIGN_OR_RETURN(Read source, BeginRead(done));

  // A copy takes no memory while its source is parked, and no place in a stream
  // while its source is unfinished.
  const Ref<RawBuffer> copy = destination.NewRawBuffer(
      shape_.byte_size(), internal::NewAllocationValue());
  copy->AllocateEventually(destination.device().InboundStream(space_.kind()),
                           internal::AllDefined(source.definition_events));
  internal::ExpectFreeDuring(space_, copy->allocation(), done);
  internal::WhenReady(
      *backend_,
      internal::AfterAll({internal::AllComplete(source.definition_events),
                          copy->allocation()}),
      done,
      [&device, from = std::move(source.raw_buffer), copy, done]() mutable {
        // `done` keeps the source. A reference would keep it a moment longer.
        const internal::Region region = std::exchange(from, nullptr)->region();
        device.Start({"a copy between buffers",
                      {{region, copy->region(), copy->size()}},
                      nullptr,
                      done});
      });
  return MakeRef<Buffer>(shape_, copy, done);
}

absl::StatusOr<Ref<Buffer>> Buffer::DonateWithControlDependency(
    const Future<>& dependency) {
  if (dependency.state()->inherited()) return internal::InheritedHandleError();
  const internal::ContinuationScope not_under_the_hold;
  ScopedHold hold = GetBufferWithHold(ScopedHold::Type::kDonation);
  if (!hold.ok()) return hold.status();
  auto successor = MakeRef<Buffer>(
      shape_, hold.tracked().CloneWithControlDependency(dependency));
  hold.ConfirmDonation();
  return successor;
}

absl::Status Buffer::AcquireScopedRawBuffer(std::string_view caller,
                                            RawBufferFunction function) {
  // The hold becomes a promised event before the function runs, so that the
  // function may do anything with the buffer without deadlocking on it.
  DeviceEventPromise use(device(), "a scoped use of a raw buffer");
  const absl::StatusOr<Read> read = BeginRead(use.event());
  if (!read.ok()) return internal::InContext(read.status(), caller);
  SLUICE_ASSIGN_OR_RETURN(Ref<DeviceEvent> end,
                          function(read->raw_buffer, read->definition_events));
  use.Set(end);
  return absl::OkStatus();
}

}  // namespace sluice
