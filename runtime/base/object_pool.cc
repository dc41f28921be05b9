#include "sluice/runtime/base/object_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>

#include "sluice/runtime/base/size_class.h"

namespace sluice::internal {
namespace {

using Block = BlockList::Block;

constexpr int kMaxDepotBatches = 64;
// A thread that seldom frees fills its cache slowly, and meanwhile each block
// that it keeps would cost a warm run a malloc. These cover eight such threads.
constexpr int kFirstBatches = 16;
constexpr std::align_val_t kAlignment{kCacheLine};

int BatchLength(int size_class) {
  return static_cast<int>(
      std::clamp<size_t>(16384 / SizeOfClass(size_class), 1, 64));
}

void DeleteList(Block* block) {
  while (block != nullptr) {
    ::operator delete(std::exchange(block, block->next), kAlignment);
  }
}

// Trivially destructible, like the thread caches, so that both outlast every
// static object that still owns a pooled block at exit.
struct Depot {
  std::mutex mutex;
  std::array<Block*, BlockList::kClasses> batches{};
  std::array<int, BlockList::kClasses> counts{};
  std::array<bool, BlockList::kClasses> was_stocked{};
};
constinit Depot depot;

// Needs the depot's lock.
void Stock(int size_class) {
  for (int batch = 0; batch < kFirstBatches; ++batch) {
    Block* first = nullptr;
    for (int i = 0; i < BatchLength(size_class); ++i) {
      first = new (::operator new(SizeOfClass(size_class), kAlignment))
          Block{first, depot.batches[size_class]};
    }
    depot.batches[size_class] = first;
    ++depot.counts[size_class];
  }
}

// Moves one batch from the front of `list` to the depot.
void Spill(BlockList& list, int size_class) {
  const int length = BatchLength(size_class);
  Block* first = list.head;
  Block* last = first;
  for (int i = 1; i < length; ++i) last = last->next;
  list.head = std::exchange(last->next, nullptr);
  list.room += length;
  {
    std::lock_guard lock(depot.mutex);
    if (depot.counts[size_class] < kMaxDepotBatches) {
      ++depot.counts[size_class];
      first->next_batch = std::exchange(depot.batches[size_class], first);
      return;
    }
  }
  DeleteList(first);
}

void EmptyThreadCache(void*) {
  for (BlockList& list : thread_blocks)
    DeleteList(std::exchange(list, {}).head);
}

void StartCaching(BlockList& list, int size_class) {
  static const pthread_key_t kThreadExit = [] {
    const auto unlock = [] { depot.mutex.unlock(); };
    pthread_atfork([] { depot.mutex.lock(); }, unlock, unlock);
    pthread_key_t key;
    pthread_key_create(&key, EmptyThreadCache);
    return key;
  }();
  pthread_setspecific(kThreadExit, &thread_blocks);
  list.is_caching = true;
  list.room = 2 * BatchLength(size_class);
}

}  // namespace

constinit thread_local std::array<BlockList, BlockList::kClasses> thread_blocks;

bool PoolingEnabled() {
  static const bool kEnabled = [] {
    const char* text = std::getenv("SLUICE_NO_POOLING");
    const std::string_view value = text == nullptr ? "" : text;
    return value.empty() || value == "0";
  }();
  return kEnabled;
}

void* PoolAllocateSlowly(size_t size) {
  if (size > BlockList::kLargest || !HeapPoolingEnabled()) {
    return ::operator new(size, kAlignment);
  }
  const int size_class = SizeClassOf(size);
  BlockList& list = thread_blocks[size_class];
  if (!list.is_caching) StartCaching(list, size_class);
  {
    std::lock_guard lock(depot.mutex);
    if (!std::exchange(depot.was_stocked[size_class], true)) Stock(size_class);
    if (Block* batch = depot.batches[size_class]) {
      depot.batches[size_class] = batch->next_batch;
      --depot.counts[size_class];
      list.head = batch->next;
      list.room -= BatchLength(size_class) - 1;
      return batch;
    }
  }
  return ::operator new(SizeOfClass(size_class), kAlignment);
}

void PoolFreeSlowly(void* block, size_t size) noexcept {
  if (size > BlockList::kLargest || !HeapPoolingEnabled()) {
    ::operator delete(block, kAlignment);
    return;
  }
  const int size_class = SizeClassOf(size);
  BlockList& list = thread_blocks[size_class];
  if (list.is_caching) {
    Spill(list, size_class);
  } else {
    StartCaching(list, size_class);
  }
  list.Push(block);
}

}  // namespace sluice::internal
