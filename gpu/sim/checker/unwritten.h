// Bytes that hold no value, where only running a kernel can tell which.
//
// Accesses are checked when they are enqueued, but what a kernel leaves of a
// slice that it updates is known only when it has run. So the slice is marked
// with the kernel's Leftover, which is empty until then. Whatever reads the
// slice later either races with the kernel or runs after it, and can look at
// the Leftover when its own turn comes.

#ifndef SLUICE_GPU_SIM_CHECKER_UNWRITTEN_H_
#define SLUICE_GPU_SIM_CHECKER_UNWRITTEN_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "sluice/gpu/sim/checker/intervals.h"

namespace sluice::sim {

// What a kernel left unwritten in one operand, in ascending order.
using Leftover = std::vector<Interval>;

// Says that a byte is unwritten if its offset less `origin` is in the leftover.
struct Doubt {
  std::shared_ptr<const Leftover> leftover;
  int64_t origin = 0;
};

// What holds no value in one region, counted from the region's start.
struct Unwritten {
  bool empty() const { return certain.empty() && doubts.empty(); }

  // All of it, in ascending order. The work enqueued before has run.
  std::vector<Interval> Resolve() const;

  std::vector<Interval> certain;
  std::vector<IntervalMap<Doubt>::Piece> doubts;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_UNWRITTEN_H_
