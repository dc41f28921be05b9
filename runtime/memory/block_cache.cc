#include "sluice/runtime/memory/block_cache.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/base/heap.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/base/size_class.h"

namespace sluice::internal {
namespace {

constexpr size_t kLargestBlock = size_t{1} << 61;

absl::Status OutOfHostMemory() {
  return absl::ResourceExhaustedError("the system has no more memory to give");
}

class HeapAllocator final : public Allocator {
 public:
  absl::StatusOr<void*> Allocate(size_t size) override {
    if (void* data = HeapAllocate(size)) return data;
    return OutOfHostMemory();
  }
  void Deallocate(void* data, size_t size) override { HeapFree(data, size); }
};

}  // namespace

BlockCache::BlockCache(std::unique_ptr<Allocator> upstream,
                       const Options& options)
    : upstream_(std::move(upstream)),
      options_(options),
      cached_(SizeClassOf(kLargestBlock) + 1) {}

BlockCache::~BlockCache() { Trim(); }

std::unique_ptr<BlockCache> BlockCache::OverHeap(size_t headroom) {
  return std::make_unique<BlockCache>(
      std::make_unique<HeapAllocator>(),
      Options{.headroom = HeapPoolingEnabled() ? headroom : 0});
}

absl::StatusOr<void*> BlockCache::Allocate(size_t size) {
  if (size > kLargestBlock) return OutOfHostMemory();
  const int size_class = SizeClassOf(size);
  const size_t rounded = SizeOfClass(size_class);
  void* data = nullptr;
  size_t room;
  {
    std::lock_guard lock(mutex_);
    used_bytes_ += rounded;
    room = Room();
    if (std::vector<Block>& blocks = cached_[size_class]; !blocks.empty()) {
      data = blocks.back().data;
      blocks.back().order.Adopt();
      blocks.pop_back();
      cached_bytes_ -= rounded;
    }
  }
  if (data == nullptr) {
    TrimTo(room);
    absl::StatusOr<void*> fresh = AllocateUpstream(rounded);
    if (!fresh.ok()) {
      std::lock_guard lock(mutex_);
      used_bytes_ -= rounded;
      return fresh;
    }
    data = *fresh;
  }
  if (options_.observer) options_.observer->OnPoolAllocate(data, size);
  return data;
}

absl::StatusOr<void*> BlockCache::AllocateUpstream(size_t size) {
  absl::StatusOr<void*> data = upstream_->Allocate(size);
  if (!absl::IsResourceExhausted(data.status()) || cached_bytes() == 0) {
    return data;
  }
  Trim();
  return upstream_->Allocate(size);
}

void BlockCache::Free(void* data, size_t size) {
  if (options_.observer) options_.observer->OnPoolFree(data, size);
  const int size_class = SizeClassOf(size);
  const size_t rounded = SizeOfClass(size_class);
  {
    std::lock_guard lock(mutex_);
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    used_bytes_ -= rounded;
    if (cached_bytes_ + rounded <= Room()) {
      cached_[size_class].push_back({data, HostOrder::Current()});
      cached_bytes_ += rounded;
      return;
    }
  }
  upstream_->Deallocate(data, rounded);
}

size_t BlockCache::Room() const {
  if (options_.headroom == 0) return 0;
  const size_t peak = std::max(peak_bytes_, used_bytes_);
  const size_t ceiling = std::min(
      peak + std::min(options_.headroom, kLargestBlock), options_.max_total);
  return ceiling - std::min(used_bytes_, ceiling);
}

void BlockCache::Trim() {
  {
    std::lock_guard lock(mutex_);
    peak_bytes_ = 0;
  }
  TrimTo(0);
}

void BlockCache::TrimTo(size_t cached_bytes) {
  std::unique_lock lock(mutex_);
  for (int size_class = static_cast<int>(cached_.size()) - 1;
       size_class >= 0 && cached_bytes_ > cached_bytes;) {
    std::vector<Block>& blocks = cached_[size_class];
    if (blocks.empty()) {
      --size_class;
      continue;
    }
    const Block block = std::move(blocks.back());
    blocks.pop_back();
    cached_bytes_ -= SizeOfClass(size_class);
    lock.unlock();
    {
      // Only the release is ordered after the block's last owner.
      const HostOrder::Scope scope;
      block.order.Adopt();
      upstream_->Deallocate(block.data, SizeOfClass(size_class));
    }
    lock.lock();
  }
}

size_t BlockCache::cached_bytes() const {
  std::lock_guard lock(mutex_);
  return cached_bytes_;
}

}  // namespace sluice::internal
