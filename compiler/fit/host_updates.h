// Moves to the host the kernels that would mostly carry data across the link.
//
// Those are of two kinds. An update goes from parameters to results element by
// element. A lookup reads a few rows of a large parameter.

#ifndef SLUICE_COMPILER_FIT_HOST_UPDATES_H_
#define SLUICE_COMPILER_FIT_HOST_UPDATES_H_

#include <optional>

#include "sluice/compiler/fit/steps.h"

namespace sluice::compiler {

// It moves the lookups in parameters that lie on the host, and that share of
// the bytes of the updates whose arrays mostly do. Kernels that depend on one
// another become one step. It is empty if nothing moves.
std::optional<Steps> MoveToHost(const Steps& steps, const Homes& homes,
                                double share);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_HOST_UPDATES_H_
