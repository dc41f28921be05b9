// Pooled memory that the CPU addresses: every space of the CPU backend, and the
// two host spaces of a GPU.

#ifndef SLUICE_RUNTIME_BACKEND_CPU_RAW_BUFFER_H_
#define SLUICE_RUNTIME_BACKEND_CPU_RAW_BUFFER_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/memory/block_cache.h"
#include "sluice/runtime/memory_space.h"
#include "sluice/runtime/raw_buffer.h"

namespace sluice::internal {

class CpuRawBuffer final : public RawBuffer {
 public:
  CpuRawBuffer(MemorySpace& space, BlockCache& cache, size_t size,
               Ref<AsyncValue> allocation);
  ~CpuRawBuffer() override;

 private:
  absl::StatusOr<void*> AllocateMemory(Stream& stream) override;

  BlockCache& cache_;
};

class CpuMemorySpace final : public MemorySpace {
 public:
  // `cache` outlives the space's buffers.
  CpuMemorySpace(Device& device, MemoryKind kind, Access access,
                 BlockCache& cache);

  Ref<RawBuffer> NewRawBuffer(size_t size, Ref<AsyncValue> allocation) override;

 private:
  size_t CachedBytes() const override { return cache_.cached_bytes(); }
  absl::Status ReleaseCache() override;

  BlockCache& cache_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BACKEND_CPU_RAW_BUFFER_H_
