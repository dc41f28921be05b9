// What a kernel does, in a form that suits both the host and a GPU: its loops,
// and the statements of one iteration. Each target's schedule then decides
// which thread runs which iterations, and where each statement goes.
//
// The statements name the arrays `in0`, `out0` and so on, the counters `i0` and
// so on and `part`, and the types `Index` and `Natural`.
//
// A kernel may go over its serial loops several times, as a softmax does. Each
// such pass finds some totals, which later passes use. The last one also stores
// the outputs that have an element for every iteration, so one of those may be
// the same array as an input.

#ifndef SLUICE_COMPILER_CODEGEN_BODY_H_
#define SLUICE_COMPILER_CODEGEN_BODY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/compiler/codegen/statements.h"
#include "sluice/compiler/ir/instruction.h"
#include "sluice/compiler/ir/loops.h"

namespace sluice::compiler {

// An accumulator. It is an array named `totalN`, of which the statements use
// the element `lane`.
struct Total {
  int number;
  std::string type;
  int bytes;
  // These three are statements.
  int initial;
  int term;
  int result;
};

struct LoopPass {
  std::vector<Total> totals;
  std::string merge;            // Combines each `nextN` into its total.
  bool adds_in_blocks = false;  // It has a sum that rounds; see totals.h.
  std::vector<int> roots;       // The statements that each iteration must run.
};

struct Body {
  // A scan has one total, whose result differs in every iteration.
  struct Scan {
    Total total;
    std::string function;
    std::string identity;
    int64_t part_length;
    bool is_compensated;  // It is a sum that keeps what its additions lose.
  };

  // A scatter whose updates are sorted; see ir/scatters.h.
  struct Runs {
    // The names of the two arrays that the sort gave.
    std::string keys;
    std::string positions;
    Dims slices_by_level;
    bool overwrites;  // Only the last update of a run matters.
    LoopPass sums;    // It adds updates up, if there are several levels.
  };

  int64_t Iterations(bool serial) const {
    return compiler::Iterations(loops, serial);
  }
  LoopSet SerialLoops() const;
  std::vector<int> AllRoots() const;
  std::string_view IndexTypes() const;  // Declares `Index` and `Natural`.

  Loops loops;
  std::vector<Statement> statements;
  std::vector<LoopPass> passes;   // There is at least one.
  std::vector<int> final_stores;  // They follow the passes, once for a result.

  int64_t parts = 1;
  bool may_reorder = false;  // The serial loops may run in any order.
  bool has_long_index = false;
  std::optional<Scan> scan;
  std::optional<Runs> runs;
};

// The kernel must not be a whole loop.
Body WriteBody(const Instruction& kernel);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_BODY_H_
