// Decides what stays on the device, and so what has to be copied.
//
// Each value first claims device memory just for the steps that use it.
// Whatever is left under the limit then goes to the waits between those uses,
// and to parameters and results, which stay for a whole run or not at all. What
// saves the most copying for each byte and second of memory goes first. A value
// that loses a wait spends it on the host.

#ifndef SLUICE_COMPILER_FIT_RESIDENCY_H_
#define SLUICE_COMPILER_FIT_RESIDENCY_H_

#include <vector>

#include "sluice/compiler/fit/profile.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/thunks/timing/machine.h"

namespace sluice::compiler {

struct ResidencyOptions {
  double limit = 0;     // In bytes, for everything on the device.
  double headroom = 0;  // The share of it that is left for copies in flight.
  // How much more the copies of parameters and results count than others. They
  // are harder to hide where an update has to wait for all gradients.
  double port_weight = 1;
};

// A copy of a value between the device and pinned memory. It starts before the
// step at `span.begin`, and is done before the one at `span.end`.
struct PlannedCopy {
  int value;
  Span span;
  // An upload's destination takes memory from its start, and a download's
  // source until it is done. This is how far that end could move.
  int furthest;
  double bytes;  // What moving it claims.
};

struct Residency {
  Homes homes;
  std::vector<PlannedCopy> uploads;
  std::vector<PlannedCopy> downloads;
  MemoryProfile profile;

  // The step that needs the most by itself, or kNone if there are no steps.
  int largest_step = kNone;
};

// The deliveries must be prepared. Each copy is as short as it can be.
Residency PlanResidency(const Steps& steps, const Machine& machine,
                        const ResidencyOptions& options);

// For each step, and for the end: how long the device has worked by then.
std::vector<double> StartTimes(const Steps& steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_RESIDENCY_H_
