// Stretches copies over the steps around them, so that the device need not
// wait.
//
// Each direction of the link is a queue. Played against the device's clock, it
// says how early an upload should start, and when a download will be done. The
// copies take turns to stretch towards that, as far as memory allows.

#ifndef SLUICE_COMPILER_FIT_PREFETCH_H_
#define SLUICE_COMPILER_FIT_PREFETCH_H_

#include "sluice/compiler/fit/residency.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/thunks/timing/machine.h"

namespace sluice::compiler {

// It leaves the uploads in the order in which they are needed, and the
// downloads in the order in which they start.
void StretchCopies(const Steps& steps, const Machine& machine, double limit,
                   Residency& residency);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PREFETCH_H_
