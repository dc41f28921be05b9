// One allocation of device or pinned memory, and what the checker knows of it.

#ifndef SLUICE_GPU_SIM_CHECKER_ALLOCATION_H_
#define SLUICE_GPU_SIM_CHECKER_ALLOCATION_H_

#include <cstdint>
#include <memory>
#include <string>

#include "sluice/gpu/sim/checker/access_history.h"
#include "sluice/gpu/sim/checker/block.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/checker/unwritten.h"

namespace sluice::sim {

struct Allocation {
  struct Name {
    std::string text;
    int64_t origin = 0;  // Reports count bytes from here.
  };

  Interval whole() const { return {0, size}; }
  int64_t OffsetOf(const void* pointer) const {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(pointer) -
                                reinterpret_cast<uintptr_t>(block->data()));
  }

  int64_t id = 0;
  int device = 0;  // For pinned memory, that of the context that owns it.
  bool pinned = false;
  int64_t size = 0;
  std::shared_ptr<Block> block;

  bool freed = false;
  OperationRef freed_by;  // Null if it was freed after the run failed.

  AccessHistory history;
  IntervalSet unwritten;
  IntervalMap<Doubt> doubts;  // They lie outside `unwritten`.
  IntervalMap<Name> names;
  IntervalMap<Moment> pool_frees;  // What the backend's own pool now holds.
};

// Some bytes of an allocation.
struct Region {
  Allocation* allocation = nullptr;
  Interval bytes;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_ALLOCATION_H_
