// Tasks as the player reads them: grouped as the loader groups thunks, and with
// all that does not depend on the clock worked out once.

#ifndef SLUICE_THUNKS_TIMING_SCORE_H_
#define SLUICE_THUNKS_TIMING_SCORE_H_

#include <cstdint>
#include <vector>

#include "sluice/thunks/timing/machine.h"
#include "sluice/thunks/timing/task.h"

namespace sluice::internal::timing {

struct Score {
  struct Entry {
    const Task* task;
    double seconds = 0;  // Of its work, its copy or its host function.
    double dispatch_seconds = 0;
    bool joins_graph = false;  // It is one step with the entry before it.

    // The last Done of host work that it depends on, counted from 1 in its
    // score, or 0. Such a Done has its own number.
    int64_t level = 0;

    std::vector<Score> bodies;  // Of a branch, only the one that is played.
  };

  std::vector<Entry> entries;

  // These include the bodies, each taken once.
  int64_t size = 0;
  int loop_depth = 0;

  // The time that it would take if nothing overlapped.
  double serial_seconds = 0;
};

// It points into `tasks`.
Score MakeScore(const Tasks& tasks, const Machine& machine);

}  // namespace sluice::internal::timing

#endif  // SLUICE_THUNKS_TIMING_SCORE_H_
