// The schedule for a scatter on a GPU whose updates are sorted into runs, as
// ir/scatters.h describes. Each update has a thread for each vector of its
// slice, and those at the start of a run, or of a piece of one, go through it
// in order.

#ifndef SLUICE_COMPILER_CODEGEN_GPU_RUNS_H_
#define SLUICE_COMPILER_CODEGEN_GPU_RUNS_H_

#include <vector>

#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/gpu_kernel.h"

namespace sluice::compiler {

// Gives a kernel for each level. If there are several, their last argument is
// the array `sums`.
std::vector<GpuKernel> RunSchedule(const Body& body,
                                   const ArgumentOffsets& offsets);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_GPU_RUNS_H_
