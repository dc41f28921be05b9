// Decides which kind of memory holds each value, and adds the copies.
//
// Kernels and libraries work in device memory. What only renames or forwards a
// value leaves it where it is, and so do loops and branches. An array in pinned
// memory is read and written a window at a time, so it never visits the device
// whole.
//
// Three steps have headers of their own: trailing_calls.h, host_work.h and
// in_place_calls.h.

#ifndef SLUICE_COMPILER_PASSES_PLACE_H_
#define SLUICE_COMPILER_PASSES_PLACE_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

void Place(Computation& computation, const CompileOptions& options);

// Whether the node is a dynamic slice, or an update of one, that the runtime
// can do across the link.
bool MovesWindow(const Node& node);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_PLACE_H_
