// Notes what becomes of each step's results.

#include <algorithm>
#include <vector>

#include "sluice/gpu/sim/ptx/code/draft.h"

namespace sluice::sim::ptx {

void DescribeResults(Draft& draft, RegisterId carry) {
  std::vector<bool> is_read(draft.registers.size());
  for (const Draft::Step& step : draft.steps) {
    for (const auto& [id, writes] : step.uses)
      is_read[id] = is_read[id] || !writes;
  }
  for (Draft::Step& step : draft.steps) {
    Instruction& instruction = step.instruction;
    const Action action = instruction.action;
    if (action == Action::kLoad ||
        (action == Action::kCompute && step.uses.back().id != carry)) {
      instruction.plain_results =
          std::ranges::count_if(step.uses, &Draft::Use::writes);
    }
    if (action != Action::kLoad && action != Action::kAtomic) continue;
    Access& access = draft.function.accesses[instruction.detail];
    access.observes =
        access.is_strong && std::ranges::any_of(step.uses, [&](Draft::Use use) {
          return use.writes && is_read[use.id];
        });
  }
}

}  // namespace sluice::sim::ptx
