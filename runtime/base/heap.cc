#include "sluice/runtime/base/heap.h"

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "sluice/runtime/base/size_class.h"

namespace sluice::internal {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

bool IsHuge(size_t size) { return size >= 2 * kHugePage; }

size_t NextOffset() {
  // The count is prime, so that a regular pattern of requests gets them all.
  constexpr size_t kStep = 4096 + 256;
  constexpr size_t kOffsets = 31;
  static constinit std::atomic<size_t> requests = 0;
  return requests.fetch_add(1, std::memory_order_relaxed) % kOffsets * kStep;
}

}  // namespace

void* HeapAllocate(size_t size) {
  const bool huge = IsHuge(size);
  const size_t offset = huge ? NextOffset() : 0;
  void* base = nullptr;
  if (size > SIZE_MAX - offset ||
      posix_memalign(&base, huge ? kHugePage : kCacheLine, offset + size) !=
          0) {
    return nullptr;
  }
  // This is only advice, and may fail.
  if (huge) madvise(base, offset + size, MADV_HUGEPAGE);
  return static_cast<char*>(base) + offset;
}

void HeapFree(void* data, size_t size) {
  const size_t offset =
      IsHuge(size) ? reinterpret_cast<uintptr_t>(data) % kHugePage : 0;
  std::free(static_cast<char*>(data) - offset);
}

}  // namespace sluice::internal
