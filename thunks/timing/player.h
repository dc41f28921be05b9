// The one model of time. It takes tasks in the order in which the executor
// would take their thunks, and keeps a clock where the executor would do work.
//
// Like the executor's cursor, it defers a Done whose host function is still
// running, and whatever depends on that, and goes ahead with the rest.
//
// It takes time in proportion to the number of tasks, whatever the trip counts:
// of a long loop it plays the first trips, and extrapolates from the later half
// of those.

#ifndef SLUICE_THUNKS_TIMING_PLAYER_H_
#define SLUICE_THUNKS_TIMING_PLAYER_H_

#include "sluice/thunks/timing/machine.h"
#include "sluice/thunks/timing/prediction.h"
#include "sluice/thunks/timing/task.h"

namespace sluice::internal::timing {

Prediction Play(const Tasks& tasks, const Machine& machine,
                bool keeps_timeline = false);

}  // namespace sluice::internal::timing

#endif  // SLUICE_THUNKS_TIMING_PLAYER_H_
