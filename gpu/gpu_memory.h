// Device memory from a stream-ordered pool, and pinned host memory.

#ifndef SLUICE_GPU_GPU_MEMORY_H_
#define SLUICE_GPU_GPU_MEMORY_H_

#include <cuda.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/context.h"
#include "sluice/gpu/gpu_stream.h"
#include "sluice/runtime/allocator.h"
#include "sluice/runtime/memory_space.h"

namespace sluice::gpu {

// The pool grows on demand and keeps what it has until it is trimmed. A free is
// enqueued behind the memory's last uses, so the host need not wait for them.
class GpuMemorySpace final : public MemorySpace {
 public:
  GpuMemorySpace(GpuDevice& device, size_t total_bytes);
  ~GpuMemorySpace() override;

  // For the device, as it starts. Creates the pool.
  absl::Status Open();
  CUmemoryPool pool() const { return pool_; }

  // Lets another device address the pool's memory, if the hardware allows that.
  // The device has started.
  absl::Status ShareWith(CUdevice peer);

  Ref<RawBuffer> NewRawBuffer(size_t size,
                              Ref<internal::AsyncValue> allocation) override;
  Ref<internal::AsyncValue> FreesInFlight(size_t wanted) override;

  absl::StatusOr<void*> Allocate(size_t size, GpuStream& stream);
  void Free(void* data, size_t size, GpuStream& stream);

 private:
  size_t CachedBytes() const override;
  absl::StatusOr<std::optional<size_t>> BytesFreeInHardware() const override;
  absl::Status ReleaseCache() override;

  GpuDevice& gpu_;
  const Context& context_;
  CUmemoryPool pool_ = nullptr;
  const size_t total_bytes_;
  std::atomic<size_t> allocated_bytes_{0};  // What buffers hold of the pool.

  std::mutex peers_mutex_;
  std::set<CUdevice> known_peers_;

  std::mutex mutex_;
  std::vector<GpuStream*> streams_with_frees_;  // Since the last drain began.
  Ref<internal::AsyncValue> last_drain_;
};

// Memory that every device can copy to and from. Both allocating and freeing it
// can stall the GPU, so it belongs behind a BlockCache. Any context will do, so
// it uses one that exists, or else the first.
std::unique_ptr<Allocator> MakePinnedAllocator(
    internal::Backend& backend,
    absl::Span<const std::unique_ptr<Context>> contexts);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_GPU_MEMORY_H_
