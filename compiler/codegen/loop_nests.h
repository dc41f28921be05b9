// Puts loops around a body, for the host and for a GPU.
//
// A long sum is added up in blocks, the blocks' totals in blocks of their own,
// and so on. Its error then grows only with the logarithm of its length.

#ifndef SLUICE_COMPILER_CODEGEN_LOOP_NESTS_H_
#define SLUICE_COMPILER_CODEGEN_LOOP_NESTS_H_

#include <cstdint>
#include <string>

#include "sluice/compiler/codegen/body.h"

namespace sluice::compiler {

// The dimensions of a kernel's launch. The host uses the same ones, and shares
// the work out among the blocks.
struct Grid {
  int64_t blocks;
  int64_t threads;  // In a block.
  int64_t lanes;    // The threads that share one result.
};

Grid GridOf(const Body& body);

// Loops for the host, of which the innermost vectorises. They run the blocks
// from the variable `begin` up to `end`.
std::string HostNest(const Body& body, const Grid& grid);

// On a GPU, each iteration of the parallel loops gets a thread, or for a long
// reduction a warp.
std::string CudaNest(const Body& body, const Grid& grid);

// Loops in which one thread of a GPU does all the iterations.
std::string OneThreadNest(const Body& body);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_LOOP_NESTS_H_
