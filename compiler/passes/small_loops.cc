#include "sluice/compiler/passes/small_loops.h"

#include <optional>

#include "sluice/compiler/codegen/small_loop.h"

namespace sluice::compiler {
namespace {

void MergeIn(Instructions& instructions) {
  for (Instruction& instruction : instructions) {
    if (const std::optional<double> cost = SmallLoopCost(instruction)) {
      instruction.action = Action::kKernel;
      instruction.cost = *cost;
    } else {
      for (Instructions& region : instruction.regions) MergeIn(region);
    }
  }
}

}  // namespace

void MergeSmallLoops(Computation& computation, const CompileOptions& options) {
  MergeIn(*computation.instructions);
}

}  // namespace sluice::compiler
