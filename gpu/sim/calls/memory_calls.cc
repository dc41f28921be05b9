// Pools, stream-ordered allocation and pinned memory.

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/heap.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {
namespace {

Pool* FindPool(Call& call, CUmemoryPool handle) {
  const std::shared_ptr<Pool>* pool =
      call.Find(call.machine().pools, handle, "memory pool");
  return pool == nullptr ? nullptr : pool->get();
}

// The allocation of that kind, live or freed, that starts at the address.
Allocation* FindStart(Call& call, const void* address, bool pinned) {
  Allocation* allocation = call.machine().heap.Find(address);
  const bool matches = allocation != nullptr && allocation->pinned == pinned &&
                       allocation->OffsetOf(address) == 0;
  return matches ? allocation : nullptr;
}

CUresult ReportSecondFree(Call& call, const OperationInfo& operation,
                          Allocation& allocation) {
  return call.machine().Report(
      UseAfterFreeFinding(operation, "frees", {&allocation, allocation.whole()},
                          allocation.freed_by.get()));
}

// Checks that every use of pinned memory is known to be over. Returns the free.
OperationRef CheckHostFree(Call& call, Allocation& allocation) {
  Machine& machine = call.machine();
  Clock known = Clock::OfThisThread();
  allocation.pool_frees.ForEach(
      allocation.whole(),
      [&](Interval, const Moment& free) { known.Join(free.clock); });
  const Moment now = machine.order.AddToHost(call.Describe(), std::move(known));
  AccessCheck check(machine.heap, machine.order, now);
  check.Claim({&allocation, allocation.whole()});
  if (std::optional<Finding>& finding = check.finding())
    machine.Report(std::move(*finding));
  return now.operation;
}

}  // namespace

CUresult MemPoolCreate(Call& call, CUmemoryPool* handle,
                       const CUmemPoolProps* properties) {
  if (handle == nullptr || properties == nullptr ||
      properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      std::ranges::any_of(properties->reserved,
                          [](unsigned char byte) { return byte != 0; })) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const CUmemLocation& location = properties->location;
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE)
    return CUDA_ERROR_NOT_SUPPORTED;
  if (location.id < 0 || location.id >= call.machine().options.device_count)
    return CUDA_ERROR_INVALID_VALUE;
  auto pool = std::make_shared<Pool>();
  pool->id = static_cast<int64_t>(NewHandleValue());
  pool->device = location.id;
  if (properties->maxSize != 0) {
    pool->max_bytes = static_cast<int64_t>(
        std::min<uint64_t>(properties->maxSize, pool->max_bytes));
  }
  *handle = call.machine().pools.Add(std::move(pool));
  return CUDA_SUCCESS;
}

CUresult MemPoolDestroy(Call& call, CUmemoryPool handle) {
  if (FindPool(call, handle) == nullptr) return kStickyError;
  call.machine().pools.Erase(handle);
  return CUDA_SUCCESS;
}

CUresult MemPoolSetAttribute(Call& call, CUmemoryPool handle,
                             CUmemPool_attribute attribute, void* value) {
  Pool* pool = FindPool(call, handle);
  if (pool == nullptr) return kStickyError;
  if (value == nullptr) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      pool->release_threshold = *static_cast<cuuint64_t*>(value);
      return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
      pool->reuse_following_events = *static_cast<int*>(value) != 0;
      return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
      pool->reuse_opportunistically = *static_cast<int*>(value) != 0;
      return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
      pool->reuse_by_inserting_waits = *static_cast<int*>(value) != 0;
      return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return *static_cast<cuuint64_t*>(value) == 0 ? CUDA_SUCCESS
                                                   : CUDA_ERROR_INVALID_VALUE;
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult MemPoolGetAttribute(Call& call, CUmemoryPool handle,
                             CUmemPool_attribute attribute, void* value) {
  const Pool* pool = FindPool(call, handle);
  if (pool == nullptr) return kStickyError;
  if (value == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    return CUDA_ERROR_NOT_SUPPORTED;
  *static_cast<cuuint64_t*>(value) = call.machine().heap.ReservedBytes(*pool);
  return CUDA_SUCCESS;
}

CUresult MemPoolSetAccess(Call& call, CUmemoryPool handle,
                          const CUmemAccessDesc* grants, size_t count) {
  Pool* pool = FindPool(call, handle);
  if (pool == nullptr) return kStickyError;
  if (grants == nullptr) return CUDA_ERROR_INVALID_VALUE;
  for (const CUmemAccessDesc& grant : std::span(grants, count)) {
    if (grant.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        grant.flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
      return CUDA_ERROR_NOT_SUPPORTED;
    const int peer = grant.location.id;
    int can = 0;
    if (DeviceCanAccessPeer(call, &can, peer, pool->device) != CUDA_SUCCESS ||
        (can == 0 && peer != pool->device))
      return CUDA_ERROR_INVALID_DEVICE;
    pool->peers.insert(peer);
  }
  return CUDA_SUCCESS;
}

CUresult MemGetInfo(Call& call, size_t* free, size_t* total) {
  if (free == nullptr || total == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *free = call.machine().heap.FreeBytes(call.thread().device);
  *total = call.machine().options.device_memory_bytes;
  return CUDA_SUCCESS;
}

CUresult MemPoolTrimTo(Call& call, CUmemoryPool handle, size_t keep_bytes) {
  const Pool* pool = FindPool(call, handle);
  if (pool == nullptr) return kStickyError;
  call.machine().heap.Trim(*pool, keep_bytes);
  return CUDA_SUCCESS;
}

CUresult MemAllocFromPoolAsync(Call& call, CUdeviceptr* address, size_t size,
                               CUmemoryPool pool_handle,
                               CUstream stream_handle) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(stream_handle);
  if (stream == nullptr) return kStickyError;
  // A graph's own allocations are not simulated.
  if (stream->capture != nullptr)
    return stream->capture->Invalidate(CUDA_ERROR_NOT_SUPPORTED);
  const std::shared_ptr<Pool>* pool =
      call.Find(machine.pools, pool_handle, "memory pool");
  if (pool == nullptr) return kStickyError;
  if (address == nullptr || size == 0) return CUDA_ERROR_INVALID_VALUE;

  Clock known = Clock::OfThisThread();
  known.Join(stream->order.last.clock);
  const Heap::Placement placement =
      machine.heap.AllocateOnStream(*pool, size, *stream->queue, known);
  if (placement.allocation == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  Allocation& allocation = *placement.allocation;
  call.Check(*stream, [&](AccessCheck& check) {
    check.Claim({&allocation, allocation.whole()});
  });
  machine.scheduler.Enqueue(stream->queue, nullptr, placement.after);
  *address = reinterpret_cast<CUdeviceptr>(allocation.block->data());
  return CUDA_SUCCESS;
}

CUresult MemFreeAsync(Call& call, CUdeviceptr address, CUstream handle) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  // A graph may free only what a graph allocated.
  if (stream->capture != nullptr)
    return stream->capture->Invalidate(CUDA_ERROR_INVALID_VALUE);
  Allocation* allocation =
      FindStart(call, ToPointer(address), /*pinned=*/false);
  if (allocation == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (allocation->freed)
    return ReportSecondFree(call, call.Describe(*stream), *allocation);

  // Cleanup succeeds even if it is the finding; the next work fails.
  const bool queued = call.Enqueue(
                          *stream,
                          [&](AccessCheck& check) {
                            check.Claim({allocation, allocation->whole()});
                          },
                          [block = allocation->block] {
                            block->Poison({0, block->capacity()});
                          }) == CUDA_SUCCESS;
  machine.heap.Free(*allocation,
                    queued ? stream->order.last.operation : nullptr,
                    EndOf(stream->queue));
  return CUDA_SUCCESS;
}

CUresult MemHostAlloc(Call& call, void** address, size_t size, unsigned flags) {
  constexpr unsigned kKnown = CU_MEMHOSTALLOC_PORTABLE |
                              CU_MEMHOSTALLOC_DEVICEMAP |
                              CU_MEMHOSTALLOC_WRITECOMBINED;
  if (address == nullptr || size == 0 || (flags & ~kKnown) != 0)
    return CUDA_ERROR_INVALID_VALUE;
  const Allocation* allocation =
      call.machine().heap.AllocatePinned(call.thread().device, size);
  if (allocation == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = allocation->block->data();
  return CUDA_SUCCESS;
}

CUresult MemFreeHost(Call& call, void* address) {
  Machine& machine = call.machine();
  Allocation* allocation = FindStart(call, address, /*pinned=*/true);
  if (allocation == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (allocation->freed)
    return ReportSecondFree(call, call.Describe(), *allocation);

  OperationRef free =
      machine.failed ? nullptr : CheckHostFree(call, *allocation);
  call.Drain(allocation->device);
  allocation->block->Poison(allocation->whole());
  machine.heap.Free(*allocation, std::move(free), {});
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
