// Groups a placed graph's nodes into kernels.
//
// It walks from the results back, and asks of each node where it is wanted: in
// which kernels, and through which chain of views. One that is wanted once is
// computed there. One that is cheap is computed wherever it is wanted. Any
// other is stored, if possible by the first kernel that wants it.

#ifndef SLUICE_COMPILER_PASSES_FUSE_H_
#define SLUICE_COMPILER_PASSES_FUSE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sluice/compiler/ir/graph.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

// In bytes. A larger splat is not kept in the program, but made when needed.
inline constexpr size_t kLargestStoredSplat = 1024;

// The steps keep the graph's order. Parameters and constants have none, except
// for a large splat that only a kernel can make. Regions are left alone.
Steps Fuse(const Graph& graph);

// The four bytes whose repetition makes `x`, if there are any.
std::optional<uint32_t> FillPattern(Tensor x);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_FUSE_H_
