// The accesses to one allocation that a later access could still race with.
//
// Each timeline keeps its last read and last write of every byte; an earlier
// one is ordered before those, and so is safe whenever they are. A timeline
// whose latest access is known needs no search at all, so that reading a range
// does not cost more for having been written in many pieces.

#ifndef SLUICE_GPU_SIM_CHECKER_ACCESS_HISTORY_H_
#define SLUICE_GPU_SIM_CHECKER_ACCESS_HISTORY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "sluice/gpu/sim/checker/clock.h"
#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/order.h"

namespace sluice::sim {

struct Conflict {
  OperationRef earlier;
  bool earlier_writes = false;
  Interval bytes;
};

class AccessHistory {
 public:
  // Records an access, and returns an earlier one that races with it, if any.
  // Two host accesses never race here; those are ThreadSanitizer's to find.
  std::optional<Conflict> Add(const Moment& now, Interval bytes, bool writes);

 private:
  struct Accesses {
    IntervalMap<OperationRef> last;
    uint64_t latest_tick = 0;
  };

  struct Lane {
    std::shared_ptr<const Timeline> timeline;
    bool on_host = false;
    Accesses reads;
    Accesses writes;
  };

  std::optional<Conflict> FindConflict(const Moment& now, Interval bytes,
                                       bool writes) const;
  void ForgetOverwritten(const Moment& now, Interval bytes);

  std::vector<Lane> lanes_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_ACCESS_HISTORY_H_
