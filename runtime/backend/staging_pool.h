// Pinned host memory that transfers and offloads borrow, under a cap.
//
// The cap can never deadlock the runtime, because a request waits only for
// blocks that come back with no user code running. Any other request that does
// not fit gets pageable memory, and copies to and from that go through chunks.
// Two chunks are set aside for the purpose, and no chunk is ever held across
// user code. Thread-safe.

#ifndef SLUICE_RUNTIME_BACKEND_STAGING_POOL_H_
#define SLUICE_RUNTIME_BACKEND_STAGING_POOL_H_

#include <cstddef>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/memory/block_cache.h"
#include "sluice/runtime/memory_space.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

class Backend;

// Borrowed host memory. It goes back when the last reference does, which must
// be after the device has finished with it.
class Staging : public RefCounted {
 public:
  const Region& region() const { return region_; }

  // From here on, only the device stands between this block and its return.
  virtual void MarkReturning() {}

 protected:
  explicit Staging(const Region& region) : region_(region) {}

 private:
  const Region region_;
};

// Gives up `staging` once `event` has completed, which needs no user code.
void ReleaseAfter(Ref<Staging> staging, DeviceEvent& event);

class StagingPool {
 public:
  // Exactly one of the two is set.
  struct Grant {
    Ref<Staging> staging;
    Ref<AsyncValue> retry_after;
  };

  // The cap that `limit` gives: two chunks need some room.
  static size_t EffectiveLimit(size_t limit);

  StagingPool(Backend& backend, std::unique_ptr<BlockCache> pinned,
              size_t limit);

  size_t chunk_size() const { return chunk_size_; }

  // Pinned memory, now or after a wait, or else pageable memory.
  absl::StatusOr<Grant> Acquire(size_t size);

  // Pinned memory if it fits now, or else pageable memory.
  absl::StatusOr<Ref<Staging>> AcquireNow(size_t size);

  // Pinned memory, now or after a wait. `size` is at most chunk_size().
  absl::StatusOr<Grant> AcquireChunk(size_t size);

  MemoryStats stats() const;
  void Trim() { pinned_->Trim(); }

 private:
  class Block;
  enum class Source : uint8_t { kShared, kReserved, kPageable };

  bool TakeShared(size_t size);
  Ref<AsyncValue> NextReturn();
  absl::StatusOr<Ref<Staging>> MakeBlock(Source source, size_t size);
  void Uncount(Source source, size_t size, bool was_returning);

  Backend& backend_;
  const std::unique_ptr<BlockCache> pinned_;
  const size_t limit_;
  const size_t chunk_size_;
  const size_t shared_limit_;

  mutable std::mutex mutex_;
  size_t shared_bytes_ = 0;
  size_t returning_bytes_ = 0;  // Part of shared_bytes_.
  int reserved_chunks_ = 0;
  size_t peak_bytes_ = 0;
  int64_t allocations_ = 0;
  Ref<AsyncValue> next_return_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BACKEND_STAGING_POOL_H_
