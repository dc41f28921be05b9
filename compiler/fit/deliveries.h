// Gives each piece of each result a value that can be made where it will lie.
//
// Nearly all have one already. A copy stands in for a value that is a constant,
// a parameter, part of another value or in two places, and for one that is made
// while the donated bytes under it are still needed.

#ifndef SLUICE_COMPILER_FIT_DELIVERIES_H_
#define SLUICE_COMPILER_FIT_DELIVERIES_H_

#include "sluice/compiler/fit/steps.h"

namespace sluice::compiler {

// Afterwards a piece is the whole output of a step, or else the very part of
// its donor that it replaces.
void PrepareDeliveries(Steps& steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_DELIVERIES_H_
