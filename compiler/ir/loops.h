// The loops that cover an array, and the sizes of a GPU that decide how work is
// cut up. A program runs on any GPU; the sizes are an H100's.

#ifndef SLUICE_COMPILER_IR_LOOPS_H_
#define SLUICE_COMPILER_IR_LOOPS_H_

#include <cstdint>
#include <vector>

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

inline constexpr int64_t kMultiprocessors = 132;
inline constexpr int64_t kWarp = 32;

// Work on this many elements should reach every multiprocessor.
inline constexpr int64_t kLargeArray = 1'000'000;

// Less work than this is over before a second kernel could start.
inline constexpr int64_t kSmallestSplit = 1 << 16;

// Rows with a multiple of this many elements start on whole vectors.
inline constexpr int64_t kAlignedRow = 8;

// The threads that share a result are at most a block of this size, in which
// each has 128 registers, and can keep its elements in this many.
inline constexpr int64_t kLargestTeam = 512;
inline constexpr int64_t kMostHeldWords = 104;

inline int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t RoundUp(int64_t a, int64_t b) { return DivideUp(a, b) * b; }

struct Loop {
  int64_t extent;
  // Its iterations go into the same results. Any other loop is parallel.
  bool is_serial = false;
  bool is_sorted = false;  // It is among a scatter's sorted axes.

  bool operator==(const Loop&) const = default;
};

// In the order of the elements in memory, so the last is the innermost.
using Loops = std::vector<Loop>;

// The fewest loops that cover `dims`. There is always one.
Loops LoopsOver(const Dims& dims, const Dims& serial, const Dims& sorted = {});

// The loops of a kernel with this root.
Loops LoopsOf(const Node& root);

// The product of the extents of the serial loops, or of the parallel ones.
int64_t Iterations(const Loops& loops, bool serial);

// How many parts a reduction or a scan is cut into. For other nodes it is 1.
int64_t PartsOf(const Node& node);

// The dimensions of a scatter's updates along which they may collide.
Dims CollidingAxes(const ViewMap& map);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_LOOPS_H_
