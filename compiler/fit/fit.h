// The offload planner: makes a computation fit in a budget of device memory.
//
// It takes the place of the list of passes, which it runs itself:
//
//   1. flatten.h and pieces.h rewrite the graph, so that layers and parts of
//      large arrays can move on their own. The ordinary passes then fuse it.
//   2. steps.h lists the resulting instructions, and hoist.h reorders them.
//   3. For each recipe that search.h tries, recompute.h and host_updates.h
//      change the steps, residency.h chooses what stays on the device, and
//      prefetch.h times the copies.
//   4. write.h turns that into instructions again, which the models of time and
//      memory judge.

#ifndef SLUICE_COMPILER_FIT_FIT_H_
#define SLUICE_COMPILER_FIT_FIT_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/fit_report.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// Takes a computation as it was imported, and leaves it ready to be emitted,
// with the kind of memory of each port chosen. `options.fit` must be set.
FitReport Fit(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_FIT_H_
