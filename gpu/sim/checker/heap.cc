#include "sluice/gpu/sim/checker/heap.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/block.h"
#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/schedule/scheduler.h"
#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {
namespace {

// How much freed memory is kept for reuse and for reports.
constexpr size_t kMaxFreedCount = 2048;
constexpr int64_t kMaxFreedBytes = int64_t{256} << 20;

// Bounds each search through freed memory.
constexpr int kMaxCandidates = 8;

// More than any host has, and far from overflow.
constexpr uint64_t kMaxSize = uint64_t{1} << 46;

uintptr_t StartOf(const Block& block) {
  return reinterpret_cast<uintptr_t>(block.data()) - Block::kMargin;
}

}  // namespace

Heap::Heap(const SimulatorOptions& options, Scheduler& scheduler)
    : scheduler_(scheduler),
      device_capacity_(options.device_memory_bytes),
      poisons_(options.profile_instructions <= 0),
      live_bytes_(options.device_count) {}

Allocation* Heap::Find(const void* address) {
  const auto next = entries_.upper_bound(reinterpret_cast<uintptr_t>(address));
  if (next == entries_.begin()) return nullptr;
  auto& [start, entry] = *std::prev(next);
  const uintptr_t end = start + entry.allocation.block->extent().size();
  return reinterpret_cast<uintptr_t>(address) < end ? &entry.allocation
                                                    : nullptr;
}

Allocation* Heap::AllocatePinned(int device, uint64_t size) {
  if (size > kMaxSize) return nullptr;
  const auto bytes = static_cast<int64_t>(size);
  ForgetOldFrees();
  std::shared_ptr<Block> block = Block::Create(bytes, poisons_);
  if (block == nullptr) return nullptr;
  Allocation& allocation = Add(std::move(block), device, bytes).allocation;
  allocation.pinned = true;
  usage_.pinned_bytes += bytes;
  return &allocation;
}

Heap::Placement Heap::AllocateOnStream(const std::shared_ptr<Pool>& pool,
                                       uint64_t size, const Queue& queue,
                                       const Clock& known) {
  const auto bytes = static_cast<int64_t>(size);
  if (size > kMaxSize || !HasRoom(*pool, bytes, queue, known)) return {};
  std::shared_ptr<Block> block;
  Marker after;
  if (Entry* spare = FindSpare(*pool, bytes, queue, known)) {
    block = spare->allocation.block;
    after = spare->free_done;
    Forget(*spare);
  } else {
    ForgetOldFrees();
    block = Block::Create(bytes, poisons_);
    if (block == nullptr) return {};
  }
  Entry& entry = Add(std::move(block), pool->device, bytes);
  entry.pool = pool;
  pool->live_bytes += bytes;
  live_bytes_[pool->device] += bytes;
  usage_.device_bytes += bytes;
  usage_.peak_device_bytes =
      std::max(usage_.peak_device_bytes, usage_.device_bytes);
  return {&entry.allocation, std::move(after)};
}

void Heap::Free(Allocation& allocation, OperationRef free, Marker done) {
  allocation.freed = true;
  allocation.freed_by = std::move(free);
  allocation.history = {};
  allocation.doubts = {};
  allocation.pool_frees = {};
  Entry& entry = entries_.at(StartOf(*allocation.block));
  entry.free_done = std::move(done);
  entry.free_number = next_number_++;
  freed_[entry.free_number] = &entry;
  freed_bytes_ += allocation.size;
  if (allocation.pinned) {
    usage_.pinned_bytes -= allocation.size;
    return;
  }
  spare_[KeyOf(entry)] = &entry;
  entry.pool->live_bytes -= allocation.size;
  live_bytes_[allocation.device] -= allocation.size;
  usage_.device_bytes -= allocation.size;
}

void Heap::Trim(const Pool& pool, uint64_t keep_bytes) {
  auto reserved = static_cast<uint64_t>(pool.live_bytes);
  if (reserved + freed_bytes_ <= keep_bytes) return;
  auto it = spare_.lower_bound({pool.id, 0, 0});
  while (it != spare_.end() && it->second->pool.get() == &pool) {
    reserved += it->second->allocation.size;
    const bool release =
        reserved > keep_bytes && it->second->free_done.reached();
    it = release ? spare_.erase(it) : std::next(it);
  }
}

int64_t Heap::ReservedBytes(const Pool& pool) const {
  int64_t reserved = pool.live_bytes;
  for (auto it = spare_.lower_bound({pool.id, 0, 0});
       it != spare_.end() && it->second->pool.get() == &pool; ++it) {
    reserved += it->second->allocation.size;
  }
  return reserved;
}

int64_t Heap::FreeBytes(int device) const {
  int64_t free = device_capacity_ - live_bytes_[device];
  for (const auto& [key, entry] : spare_) {
    if (entry->allocation.device == device) free -= entry->allocation.size;
  }
  return std::max<int64_t>(free, 0);
}

bool Heap::IsMappedOn(const void* address, int device) {
  const Allocation* allocation = Find(address);
  return allocation == nullptr || allocation->pinned ||
         allocation->device == device ||
         entries_.at(StartOf(*allocation->block)).pool->peers.contains(device);
}

std::vector<Allocation*> Heap::LiveAllocations(int device) {
  std::vector<Allocation*> live;
  for (auto& [start, entry] : entries_) {
    if (!entry.allocation.freed && entry.allocation.device == device) {
      live.push_back(&entry.allocation);
    }
  }
  std::ranges::sort(live, {}, &Allocation::id);
  return live;
}

Heap::SpareKey Heap::KeyOf(const Entry& entry) {
  return {entry.pool->id, entry.allocation.block->capacity(),
          entry.free_number};
}

// Whether the stream may have the block without waiting for anything more.
bool Heap::IsReusable(const Entry& entry, const Queue& queue,
                      const Clock& known) {
  if (entry.free_done.queue.get() == &queue) return true;
  const OperationRef& free = entry.allocation.freed_by;
  return (entry.pool->reuse_following_events && free &&
          free->IsBefore(known)) ||
         (entry.pool->reuse_opportunistically && entry.free_done.reached());
}

// Memory whose free has neither run nor been waited for still takes room.
bool Heap::HasRoom(const Pool& pool, int64_t size, const Queue& queue,
                   const Clock& known) const {
  int64_t room = std::min(device_capacity_ - live_bytes_[pool.device],
                          pool.max_bytes - pool.live_bytes);
  if (size + freed_bytes_ > room && !pool.reuse_by_inserting_waits) {
    for (const auto& [number, entry] : freed_) {
      if (entry->pool && entry->pool->device == pool.device &&
          !entry->free_done.reached() && !IsReusable(*entry, queue, known)) {
        room -= entry->allocation.size;
      }
    }
  }
  return size <= room;
}

// Prefers the latest free, which stale pointers are most likely to name.
Heap::Entry* Heap::FindSpare(const Pool& pool, int64_t size, const Queue& queue,
                             const Clock& known) {
  const int64_t capacity = Block::CapacityFor(size);
  const auto first = spare_.lower_bound({pool.id, capacity, 0});
  auto it = spare_.lower_bound({pool.id, capacity + 1, 0});
  if (it == first) return nullptr;
  for (int i = 0; i < kMaxCandidates && it != first; ++i) {
    --it;
    if (IsReusable(*it->second, queue, known)) return it->second;
  }
  const bool usable =
      pool.reuse_by_inserting_waits || IsReusable(*first->second, queue, known);
  return usable ? first->second : nullptr;
}

Heap::Entry& Heap::Add(std::shared_ptr<Block> block, int device, int64_t size) {
  Entry& entry = entries_[StartOf(*block)];
  entry.allocation = {.id = next_id_++,
                      .device = device,
                      .size = size,
                      .block = std::move(block)};
  entry.allocation.unwritten.Assign({0, size}, {});
  return entry;
}

void Heap::Forget(Entry& entry) {
  if (entry.pool) spare_.erase(KeyOf(entry));
  freed_.erase(entry.free_number);
  freed_bytes_ -= entry.allocation.size;
  entries_.erase(StartOf(*entry.allocation.block));
}

// Runs the oldest frees if need be, so that no schedule exhausts the host.
void Heap::ForgetOldFrees() {
  int held = 0;
  auto it = freed_.begin();
  while (it != freed_.end() && held < kMaxCandidates &&
         (freed_.size() > kMaxFreedCount || freed_bytes_ > kMaxFreedBytes)) {
    Entry& entry = *(it++)->second;
    if (scheduler_.Finish(entry.free_done).finished) {
      Forget(entry);
    } else {
      ++held;
    }
  }
}

}  // namespace sluice::sim
