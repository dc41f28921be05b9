// Keeps freed host memory for reuse, by size class. Thread-safe.

#ifndef SLUICE_RUNTIME_MEMORY_BLOCK_CACHE_H_
#define SLUICE_RUNTIME_MEMORY_BLOCK_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "sluice/runtime/allocator.h"
#include "sluice/runtime/base/host_order.h"
#include "sluice/runtime/base/memory_observer.h"

namespace sluice::internal {

class BlockCache {
 public:
  struct Options {
    // Cached blocks and those in use stay within this much above the most that
    // has been in use, so a repeated step of any size finds its blocks again.
    // With zero, nothing is cached.
    size_t headroom = 0;
    // They also stay within this, unless those in use exceed it alone.
    size_t max_total = std::numeric_limits<size_t>::max();
    MemoryObserver* observer = nullptr;
  };

  BlockCache(std::unique_ptr<Allocator> upstream, const Options& options);
  ~BlockCache();  // Every block has been returned.

  // A cache of ordinary heap memory.
  static std::unique_ptr<BlockCache> OverHeap(size_t headroom);

  absl::StatusOr<void*> Allocate(size_t size);

  // No device work uses the block any more, and the caller knows that.
  void Free(void* data, size_t size);

  // Returns all cached blocks upstream, and forgets the peak.
  void Trim();

  size_t cached_bytes() const;

 private:
  struct Block {
    void* data;
    HostOrder order;
  };

  size_t Room() const;  // The most that may be cached now. Needs the lock.
  void TrimTo(size_t cached_bytes);
  absl::StatusOr<void*> AllocateUpstream(size_t size);

  const std::unique_ptr<Allocator> upstream_;
  const Options options_;

  mutable std::mutex mutex_;
  std::vector<std::vector<Block>> cached_;  // By size class.
  size_t cached_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;  // Of used_bytes_, as of the last Free.
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_MEMORY_BLOCK_CACHE_H_
