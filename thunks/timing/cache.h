// Estimates how much of each task's traffic has to go to memory.
//
// An array is still in the cache if little else has been touched since it was.
// A sequence is taken to repeat, as a loop's body does and as a step does.

#ifndef SLUICE_THUNKS_TIMING_CACHE_H_
#define SLUICE_THUNKS_TIMING_CACHE_H_

#include <vector>

#include "sluice/thunks/timing/machine.h"
#include "sluice/thunks/timing/task.h"

namespace sluice::internal::timing {

// The share of an array that has left the cache, once that many bytes have been
// touched since, its own included.
double MissedShare(double bytes_since, const Machine::Processor& processor);

// That share, for each of the tasks.
std::vector<double> MissedShares(const Tasks& tasks,
                                 const Machine::Processor& processor);

}  // namespace sluice::internal::timing

#endif  // SLUICE_THUNKS_TIMING_CACHE_H_
