// Recycles the runtime's small objects (events, tasks, call frames), so that a
// warm run calls no malloc.
//
// Any thread may free what any other allocated. Each thread keeps a short list
// per size and trades whole batches with a shared, capped depot. Blocks are
// whole cache lines, so that two threads' objects never share one.

#ifndef SLUICE_RUNTIME_BASE_OBJECT_POOL_H_
#define SLUICE_RUNTIME_BASE_OBJECT_POOL_H_

#include <array>
#include <cstddef>
#include <new>
#include <vector>

#include "sluice/runtime/base/size_class.h"

namespace sluice::internal {

// False with SLUICE_NO_POOLING=1. Every pool then returns what it is given at
// once, so that a memory checker sees each lifetime.
bool PoolingEnabled();

// The same for pools of heap memory, which AddressSanitizer also turns off.
inline bool HeapPoolingEnabled() {
#ifdef __SANITIZE_ADDRESS__
  return false;
#else
  return PoolingEnabled();
#endif
}

// The calling thread's free blocks of one size class.
struct BlockList {
  static constexpr size_t kLargest = size_t{64} << 10;
  static constexpr int kClasses = SizeClassOf(kLargest) + 1;

  struct Block {
    Block* next;
    Block* next_batch;  // Set in the first block of a batch in the depot.
  };

  void Push(void* block) {
    head = new (block) Block{head, nullptr};
    --room;
  }

  Block* head = nullptr;
  int room = 0;  // For up to two batches; none until the thread starts caching.
  bool is_caching = false;
};
extern constinit thread_local std::array<BlockList, BlockList::kClasses>
    thread_blocks;

void* PoolAllocateSlowly(size_t size);
void PoolFreeSlowly(void* block, size_t size) noexcept;

inline void* PoolAllocate(size_t size) {
  if (size <= BlockList::kLargest) {
    BlockList& list = thread_blocks[SizeClassOf(size)];
    if (BlockList::Block* block = list.head) [[likely]] {
      list.head = block->next;
      ++list.room;
      return block;
    }
  }
  return PoolAllocateSlowly(size);
}

inline void PoolFree(void* block, size_t size) noexcept {
  if (size <= BlockList::kLargest) {
    BlockList& list = thread_blocks[SizeClassOf(size)];
    if (list.room > 0) [[likely]]
      return list.Push(block);
  }
  PoolFreeSlowly(block, size);
}

// A base class that makes `new` and `delete` use the pool.
struct Pooled {
  static void* operator new(size_t size) { return PoolAllocate(size); }
  static void operator delete(void* block, size_t size) {
    PoolFree(block, size);
  }
};

// NOLINTBEGIN(readability-identifier-naming): the standard fixes the names.
template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <typename U>
  explicit PoolAllocator(const PoolAllocator<U>&) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(size_t count) {
    return static_cast<T*>(PoolAllocate(count * sizeof(T)));
  }
  void deallocate(T* block, size_t count) {
    PoolFree(static_cast<void*>(block), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)

  bool operator==(const PoolAllocator&) const = default;
};
// NOLINTEND(readability-identifier-naming)

template <typename T>
using PoolVector = std::vector<T, PoolAllocator<T>>;

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_OBJECT_POOL_H_
