#include "sluice/runtime/raw_buffer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/backend/foreign_raw_buffer.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/device_event_promise.h"

namespace sluice {

using internal::AsyncValue;
using internal::InvalidArgument;
using internal::Stream;

namespace {

absl::Status WithLargestContents(const absl::Status& error,
                                 MemorySpace& space) {
  const std::string largest = space.census().DescribeLargest();
  if (largest.empty()) return error;
  return {error.code(),
          absl::StrCat(error.message(), "; the largest things there are ",
                       largest)};
}

}  // namespace

RawBuffer::RawBuffer(MemorySpace& space, size_t size,
                     Ref<AsyncValue> allocation, void* data, bool is_mutable)
    : backend_(&space.device().backend()),
      space_(space),
      size_(size),
      is_mutable_(is_mutable),
      data_(data),
      allocation_(std::move(allocation)) {
  if (size >= internal::MemoryCensus::kSmallest && data == nullptr) {
    census_position_ = space.census().Add(size, *allocation_);
  }
}

RawBuffer::~RawBuffer() {
  if (census_position_) space_.census().Remove(*census_position_);
}

absl::StatusOr<Ref<RawBuffer>> RawBuffer::Allocate(MemorySpace& space,
                                                   size_t size,
                                                   AllocateOptions options) {
  if (space.device().backend().inherited() ||
      (options.after && options.after->state()->inherited())) {
    return internal::InheritedHandleError();
  }
  Ref<AsyncValue> allocation = internal::NewAllocationValue();
  Ref<RawBuffer> buffer =
      options.allocator
          ? internal::NewCustomRawBuffer(space, size, allocation,
                                         std::move(options.allocator))
          : space.NewRawBuffer(size, allocation);
  buffer->AllocateEventually(
      space.device().InboundStream(MemoryKind::kUnpinnedHost),
      options.after ? options.after->state() : nullptr);
  if (!options.after && allocation->IsResolved()) {
    SLUICE_RETURN_IF_ERROR(allocation->status());
  }
  return buffer;
}

absl::Status RawBuffer::AllocateNow(Stream& stream) {
  SLUICE_RETURN_IF_ERROR(space_.Reserve(size_));
  const absl::StatusOr<void*> data = AllocateMemory(stream);
  if (!data.ok()) {
    space_.Unreserve(size_);
    return space_.AllocationError(size_, data.status());
  }
  data_ = *data;
  return absl::OkStatus();
}

absl::StatusOr<Ref<AsyncValue>> RawBuffer::TryAllocate(Stream& stream) {
  if (data_ != nullptr || size_ == 0) return nullptr;
  absl::Status status = AllocateNow(stream);
  if (!status.ok() && absl::IsResourceExhausted(status)) {
    // A free may land between the failure and the question, so try once more.
    Ref<AsyncValue> frees = space_.FreesInFlight(size_);
    status = AllocateNow(stream);
    if (absl::IsResourceExhausted(status)) {
      if (frees) return frees;
      return WithLargestContents(status, space_);
    }
  }
  if (!status.ok()) return status;
  return nullptr;
}

void RawBuffer::AllocateEventually(Stream& stream,
                                   const Ref<AsyncValue>& after) {
  if (after) {
    internal::WhenReady(*backend_, after, allocation_,
                        [self = Ref<RawBuffer>(this), &stream] {
                          self->AllocateEventually(stream);
                        });
    return;
  }
  absl::StatusOr<Ref<AsyncValue>> retry = TryAllocate(stream);
  if (retry.ok() && *retry) {
    AllocateEventually(stream, *retry);
  } else {
    allocation_->Resolve(retry.status());
  }
}

Ref<DeviceEvent> RawBuffer::MakeAllocationReadyEvent() {
  return internal::EventAfter(
      space_.device(), "an allocation",
      inherited() ? internal::ResolvedValue(internal::InheritedHandleError())
                  : allocation_);
}

absl::StatusOr<void*> RawBuffer::GetDevicePointer() const {
  if (inherited()) return internal::InheritedHandleError();
  SLUICE_RETURN_IF_ERROR(GetAllocationFuture().Await());
  return data_;
}

absl::StatusOr<void*> RawBuffer::GetHostPointer() const {
  SLUICE_ASSIGN_OR_RETURN(void* data, GetDevicePointer());
  return space_.is_host_addressable() ? data : nullptr;
}

absl::Status RawBuffer::ValidateSlice(int64_t offset, int64_t length) const {
  if (offset >= 0 && length >= 0 && static_cast<size_t>(offset) <= size_ &&
      static_cast<size_t>(length) <= size_ - offset) {
    return absl::OkStatus();
  }
  return InvalidArgument("a slice of ", length, " bytes at offset ", offset,
                         " does not fit in a buffer of ", size_, " bytes");
}

absl::StatusOr<Ref<DeviceEvent>> RawBuffer::CopyRawHostToDevice(
    const void* source, int64_t offset, int64_t length) {
  if (!is_mutable_) {
    return InvalidArgument("cannot copy into an immutable buffer of ", size_,
                           " bytes in the ", space_.ToString());
  }
  return CopyRaw(const_cast<void*>(source), offset, length, /*to_device=*/true);
}

absl::StatusOr<Ref<DeviceEvent>> RawBuffer::CopyRawDeviceToHost(
    void* destination, int64_t offset, int64_t length) {
  return CopyRaw(destination, offset, length, /*to_device=*/false);
}

absl::StatusOr<Ref<DeviceEvent>> RawBuffer::CopyRaw(void* host, int64_t offset,
                                                    int64_t length,
                                                    bool to_device) {
  if (inherited()) return internal::InheritedHandleError();
  SLUICE_RETURN_IF_ERROR(ValidateSlice(offset, length));
  if (host == nullptr && length > 0) {
    return InvalidArgument("a copy of ", length, " bytes has no host pointer");
  }
  Ref<DeviceEvent> done = space_.device().NewEvent({"a raw copy"});
  FreeAfter(done);
  internal::WhenReady(
      *backend_, MakeAllocationReadyEvent()->Completion(), done,
      [self = Ref<RawBuffer>(this), host, offset, length, to_device, done] {
        internal::CopyOp copy = {
            self->region().At(offset), {host}, static_cast<size_t>(length)};
        if (to_device) std::swap(copy.from, copy.to);
        self->space_.device().Start({"a raw copy", {copy}, nullptr, done});
      });
  return done;
}

void RawBuffer::FreeAfter(const Ref<DeviceEvent>& event) {
  FreeAfter(internal::EventSpan(&event, 1));
}

void RawBuffer::FreeAfter(internal::EventSpan events) {
  const internal::HostOrder::Scope scope;
  if (std::ranges::all_of(events, &DeviceEvent::IsKnownComplete) &&
      internal::HostOrder::Current().empty()) {
    return;
  }
  std::lock_guard lock(mutex_);
  for (const Ref<DeviceEvent>& event : events) {
    if (!event->IsKnownComplete()) uses_.Add(event);
  }
  uses_.AddFinishedUse();
}

void RawBuffer::Destroy() {
  // The free is ordered by what the uses knew, and passes that on to nobody.
  const internal::HostOrder::Scope scope;
  const internal::EventList& uses = uses_.events();
  if (data_ == nullptr && size_ > 0) {
    delete this;
  } else if (std::ranges::all_of(uses, &DeviceEvent::IsDefined)) {
    // Only now: an event that is defined after the pruning might have no mark.
    if (!uses.empty()) uses_.Prune();
    DeleteAfter(uses_.events());
  } else {
    internal::AllDefined(uses)->AndThen([this] { Destroy(); });
  }
}

void RawBuffer::DeleteAfter(internal::EventSpan uses) {
  if (uses.empty()) {
    delete this;
    return;
  }
  MemorySpace::ExpectedFree expected(space_);
  internal::AllComplete(uses)->AndThen(
      [this, expected = std::move(expected)] { delete this; });
}

}  // namespace sluice
