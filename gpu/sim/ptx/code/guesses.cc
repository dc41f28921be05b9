// Finds the loads that only guess what a `cas` will find in memory.

#include <cstddef>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/ptx/code/draft.h"

namespace sluice::sim::ptx {
namespace {

std::vector<RegisterId> ComparedRegisters(const Draft& draft) {
  std::vector<RegisterId> compared;
  for (const Draft::Step& step : draft.steps) {
    if (step.instruction.action != Action::kAtomic) continue;
    const Access& access = draft.function.accesses[step.instruction.detail];
    if (access.in_global != nullptr) continue;
    for (int i = 0; i < access.elements; ++i) {
      compared.push_back(step.uses[1 + access.elements + i].id);
    }
  }
  return compared;
}

}  // namespace

void StrengthenGuesses(Draft& draft) {
  std::vector<RegisterId> pending = ComparedRegisters(draft);
  if (pending.empty()) return;
  std::vector<std::vector<const Draft::Step*>> writers(draft.registers.size());
  for (const Draft::Step& step : draft.steps) {
    for (const auto& [id, writes] : step.uses) {
      if (writes && draft.registers[id].width != Width::kPredicate) {
        writers[id].push_back(&step);
      }
    }
  }
  for (size_t i = 0; i < pending.size(); ++i) {
    for (const Draft::Step* step : std::exchange(writers[pending[i]], {})) {
      if (step->instruction.action == Action::kCompute) {
        for (const auto& [id, writes] : step->uses) {
          if (!writes) pending.push_back(id);
        }
      } else if (step->instruction.action == Action::kLoad) {
        Access& access = draft.function.accesses[step->instruction.detail];
        access.is_strong |=
            access.space != Space::kLocal && access.space != Space::kConst;
      }
    }
  }
}

}  // namespace sluice::sim::ptx
