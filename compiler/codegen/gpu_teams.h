// The usual schedule for a GPU, which covers elementwise work, reductions of
// rows and of columns, and scans. gpu_plan.h says how it shares the work out.

#ifndef SLUICE_COMPILER_CODEGEN_GPU_TEAMS_H_
#define SLUICE_COMPILER_CODEGEN_GPU_TEAMS_H_

#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/gpu_kernel.h"

namespace sluice::compiler {

GpuKernel TeamSchedule(const Body& body, const ArgumentOffsets& offsets);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_GPU_TEAMS_H_
