// The schedule for elementwise work on a GPU that reads an input in another
// order than it writes, as a transposition does.
//
// Each block takes a tile of the iterations, which has long runs of neighbours
// in both orders. It copies its part of such an input to shared memory in the
// input's order, and then computes in the output's.

#ifndef SLUICE_COMPILER_CODEGEN_GPU_TILES_H_
#define SLUICE_COMPILER_CODEGEN_GPU_TILES_H_

#include <optional>

#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/gpu_kernel.h"

namespace sluice::compiler {

// It returns nothing if the kernel would gain nothing.
std::optional<GpuKernel> TileSchedule(const Body& body,
                                      const ArgumentOffsets& offsets);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_GPU_TILES_H_
