// A run of bytes in a memory space, with no shape and no ordering of its own.
//
// The caller orders copies by their events. The memory is released after the
// last reference has gone and all work that Sluice enqueued on it has finished.
// A raw buffer is thread-safe, and may outlive its client.

#ifndef SLUICE_RUNTIME_RAW_BUFFER_H_
#define SLUICE_RUNTIME_RAW_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/allocator.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/memory/memory_census.h"
#include "sluice/runtime/memory/pending_uses.h"
#include "sluice/runtime/memory_space.h"
#include "sluice/runtime/ref.h"
#include "sluice/runtime/shape.h"

namespace sluice {

struct AllocateOptions {
  // Where the memory comes from, instead of the space's own pool. It must be
  // of the space's kind. It counts against the space's limit.
  std::shared_ptr<Allocator> allocator;
  // Defers the allocation until this is ready. Its error fails the allocation.
  std::optional<Future<>> after;
};

class RawBuffer : public internal::RefCounted {
 public:
  // The least alignment of any buffer's memory.
  static constexpr size_t kMinimumAlignment = 16;

  // Mutable memory aligned to 64 bytes, or RESOURCE_EXHAUSTED. At the limit,
  // the allocation is deferred while frees are in flight.
  static absl::StatusOr<Ref<RawBuffer>> Allocate(MemorySpace& space,
                                                 size_t size,
                                                 AllocateOptions options = {});

  // Borrows memory of the space's kind, aligned to at least 16 bytes. If the
  // call succeeds, `deleter` runs once, after the last use. Immutable memory is
  // never written, not even when it is donated.
  static absl::StatusOr<Ref<RawBuffer>> ImportForeignMemory(
      MemorySpace& space, void* data, size_t size, bool is_mutable,
      absl::AnyInvocable<void() &&> deleter);

  size_t size() const { return size_; }
  MemorySpace& memory_space() const { return space_; }
  bool is_mutable() const { return is_mutable_; }

  // Resolves when the address is known, or the allocation has failed.
  Future<> GetAllocationFuture() const { return Future<>(allocation_); }

  // Completes when the memory exists and any stream may use it.
  virtual Ref<DeviceEvent> MakeAllocationReadyEvent();

  // Both wait for the allocation, but not for the data. The host pointer is
  // null unless the space is host-addressable. An empty buffer has no address.
  absl::StatusOr<void*> GetDevicePointer() const;
  absl::StatusOr<void*> GetHostPointer() const;

  // INVALID_ARGUMENT unless the range lies within the buffer.
  absl::Status ValidateSlice(int64_t offset, int64_t length) const;

  // Start a copy as soon as the memory exists. The host memory must stay valid
  // until the event is ready.
  absl::StatusOr<Ref<DeviceEvent>> CopyRawHostToDevice(const void* source,
                                                       int64_t offset,
                                                       int64_t length);
  absl::StatusOr<Ref<DeviceEvent>> CopyRawDeviceToHost(void* destination,
                                                       int64_t offset,
                                                       int64_t length);

  // Internal.

  const Ref<internal::AsyncValue>& allocation() const { return allocation_; }

  // Null until the allocation has succeeded. A subclass releases the memory in
  // its destructor.
  void* address() const { return data_; }
  internal::Region region() const {
    return {data_, space_.kind(), &space_.device()};
  }

  // Allocates in the order of `stream`, unless that is already done. Returns
  // null on success, or a value after which another try may succeed. It does
  // not resolve the allocation's value.
  absl::StatusOr<Ref<internal::AsyncValue>> TryAllocate(
      internal::Stream& stream);

  // Tries until the outcome is final, and resolves the allocation's value. With
  // `after`, it starts only then, and takes on its error.
  void AllocateEventually(internal::Stream& stream,
                          const Ref<internal::AsyncValue>& after = nullptr);

  // Keeps the memory until `event`, which may still be unset, has completed.
  void FreeAfter(const Ref<DeviceEvent>& event);
  void FreeAfter(internal::EventSpan events);

  // Says what the memory holds, for an error that lists what fills the space.
  void SetShape(const Shape& shape) {
    if (census_position_) space_.census().SetShape(*census_position_, shape);
  }

 protected:
  RawBuffer(MemorySpace& space, size_t size,
            Ref<internal::AsyncValue> allocation, void* data = nullptr,
            bool is_mutable = true);
  ~RawBuffer() override;

  virtual absl::StatusOr<void*> AllocateMemory(internal::Stream& stream) = 0;

  // The last reference has gone and the uses, each with a mark, are all that is
  // left. Must delete the buffer; by default, once they have completed.
  virtual void DeleteAfter(internal::EventSpan uses);

 private:
  void Destroy() override;
  absl::Status AllocateNow(internal::Stream& stream);
  absl::StatusOr<Ref<DeviceEvent>> CopyRaw(void* host, int64_t offset,
                                           int64_t length, bool to_device);

  const Ref<internal::Backend> backend_;
  MemorySpace& space_;
  const size_t size_;
  const bool is_mutable_;
  void* data_;
  const Ref<internal::AsyncValue> allocation_;
  std::optional<internal::MemoryCensus::Position> census_position_;

  std::mutex mutex_;
  internal::PendingUses uses_;
};

}  // namespace sluice

#endif  // SLUICE_RUNTIME_RAW_BUFFER_H_
