// Moves forward the steps that take no more memory than they free.
//
// A program is written as a gradient, then its norm, then an update. Here each
// gradient is summed, and applied if it can be, straight after the step that
// made it, while it and its weights are still on the device.

#ifndef SLUICE_COMPILER_FIT_HOIST_H_
#define SLUICE_COMPILER_FIT_HOIST_H_

#include "sluice/compiler/fit/steps.h"

namespace sluice::compiler {

// Effects keep their order.
void HoistSteps(Steps& steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_HOIST_H_
