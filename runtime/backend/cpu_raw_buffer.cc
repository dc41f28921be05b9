#include "sluice/runtime/backend/cpu_raw_buffer.h"

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/backend.h"

namespace sluice::internal {

CpuRawBuffer::CpuRawBuffer(MemorySpace& space, BlockCache& cache, size_t size,
                           Ref<AsyncValue> allocation)
    : RawBuffer(space, size, std::move(allocation)), cache_(cache) {}

CpuRawBuffer::~CpuRawBuffer() {
  if (address() == nullptr) return;
  cache_.Free(address(), size());
  memory_space().Unreserve(size());
}

absl::StatusOr<void*> CpuRawBuffer::AllocateMemory(Stream& stream) {
  return cache_.Allocate(size());
}

CpuMemorySpace::CpuMemorySpace(Device& device, MemoryKind kind, Access access,
                               BlockCache& cache)
    : MemorySpace(device, kind, access), cache_(cache) {}

Ref<RawBuffer> CpuMemorySpace::NewRawBuffer(size_t size,
                                            Ref<AsyncValue> allocation) {
  return MakeRef<CpuRawBuffer>(*this, cache_, size, std::move(allocation));
}

absl::Status CpuMemorySpace::ReleaseCache() {
  cache_.Trim();
  if (kind() == MemoryKind::kPinnedHost) device().backend().staging().Trim();
  return absl::OkStatus();
}

}  // namespace sluice::internal
