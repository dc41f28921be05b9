// What a schedule for a GPU is given, and what it gives back.

#ifndef SLUICE_COMPILER_CODEGEN_GPU_KERNEL_H_
#define SLUICE_COMPILER_CODEGEN_GPU_KERNEL_H_

#include <cstdint>
#include <string>

#include "sluice/compiler/codegen/body.h"

namespace sluice::compiler {

// Memory moves in aligned sectors, however few of their bytes a warp asks for.
inline constexpr int64_t kSectorBytes = 32;
inline constexpr int64_t kVectorBytes = 16;  // The widest access.
inline constexpr int64_t kUsualBlock = 256;

// For each of a kernel's arguments, how many bytes it lies into its allocation.
using ArgumentOffsets = Dims;

struct Grid {
  int64_t blocks;
  int64_t threads;  // In a block.
};

struct GpuKernel {
  Grid grid;
  std::string statements;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_GPU_KERNEL_H_
