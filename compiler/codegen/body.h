// What a kernel does, in a form that suits both the host and a GPU: loops,
// and the statements inside each.
//
// The statements name the arrays `in0`, `out0` and so on, the counters `i0` and
// so on, and the types `Index` and `Natural`.

#ifndef SLUICE_COMPILER_CODEGEN_BODY_H_
#define SLUICE_COMPILER_CODEGEN_BODY_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

struct Loop {
  int64_t extent;
  // Its iterations write the same elements, so they run one after another. Any
  // other loop is parallel.
  bool is_serial;
};

struct Body {
  // An accumulator of a reduction. They are arrays named `total0` and so on,
  // and the statements use their element `lane`.
  struct Total {
    std::string type;
    std::string initial;
  };

  // In the order of the elements in memory. The last is the innermost.
  std::vector<Loop> loops;

  // The statements, by depth. Level 0 is outside all loops, and the last level
  // is inside the innermost. Of the other loops, the parallel ones share level
  // 1, and each serial one has a level of its own.
  std::vector<std::string> levels;

  // These describe a reduction.
  std::vector<Total> totals;
  std::string merge;            // Combines `next0`, and so on, into the totals.
  std::string store;            // Writes the totals to the outputs.
  bool may_reorder = false;     // The elements may be combined in any order.
  bool adds_in_blocks = false;  // It is a sum that rounds; see loop_nests.h.

  bool has_long_index = false;

  // The product of the extents of the serial loops, or of the parallel ones.
  int64_t Iterations(bool serial) const;
  std::string_view IndexTypes() const;  // Declares `Index` and `Natural`.
};

Body WriteBody(const Instruction& kernel);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_BODY_H_
