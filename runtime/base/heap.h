// Ordinary host memory for array data.

#ifndef SLUICE_RUNTIME_BASE_HEAP_H_
#define SLUICE_RUNTIME_BASE_HEAP_H_

#include <cstddef>

namespace sluice::internal {

// Aligned to 64 bytes. Null if there is no room.
//
// Large blocks are on huge pages, and start at different offsets in them. The
// elements of arrays that a kernel walks side by side would otherwise compete
// for the same cache sets and memory banks.
void* HeapAllocate(size_t size);

// `size` is the one that was asked for.
void HeapFree(void* data, size_t size);

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_HEAP_H_
