// Finds the kernel's parameters that each address is a sum of.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sluice/gpu/sim/ptx/code/draft.h"

namespace sluice::sim::ptx {
namespace {

// Compilers' code settles in two or three passes.
constexpr int kMostOriginPasses = 16;

uint64_t OriginsOfResult(const Draft::Step& step,
                         const std::vector<uint64_t>& origins) {
  const auto source = [&](size_t i) { return origins[step.uses[i].id]; };
  switch (step.flow) {
    case Draft::Flow::kSum:
      return source(1) | source(step.uses.size() - 1);
    case Draft::Flow::kLastAdded:
      return source(3);
    case Draft::Flow::kChoice:
      return source(1) & source(2);
    case Draft::Flow::kUnknown:
      break;
  }
  return 0;
}

// What is known of a register, as sets of parameters.
struct Origins {
  std::vector<uint64_t> summed;    // By every write to it.
  std::vector<uint64_t> involved;  // In any way, by some write.
};

bool RefineOrigins(const Draft& draft, Origins& origins) {
  bool changed = false;
  for (const Draft::Step& step : draft.steps) {
    const uint64_t summed = OriginsOfResult(step, origins.summed);
    uint64_t involved = 0;
    for (const auto& [id, writes] : step.uses) {
      if (!writes && step.instruction.action == Action::kCompute &&
          draft.registers[id].width != Width::kPredicate) {
        involved |= origins.involved[id];
      }
    }
    for (const auto& [id, writes] : step.uses) {
      if (!writes) continue;
      changed |= (origins.summed[id] & ~summed) != 0 ||
                 (involved & ~origins.involved[id]) != 0;
      origins.summed[id] &= summed;
      origins.involved[id] |= involved;
    }
  }
  return changed;
}

}  // namespace

void TraceOrigins(Draft& draft) {
  Function& function = draft.function;
  Origins origins;
  for (const Draft::Register& each : draft.registers) {
    uint64_t own = 0;
    if (each.preset && each.preset->kind == Preset::Kind::kParameter &&
        each.width == Width::k64 && function.origins.size() < 64) {
      own = uint64_t{1} << function.origins.size();
      function.origins.push_back(each.preset->value);
    }
    origins.summed.push_back(each.writes > 0 ? ~uint64_t{0} : own);
    origins.involved.push_back(own);
  }
  for (int pass = 0; RefineOrigins(draft, origins); ++pass) {
    if (pass == kMostOriginPasses) return;
  }
  for (const Draft::Step& step : draft.steps) {
    const Action action = step.instruction.action;
    const int operand = action == Action::kCopyAsync ? 1 : 0;
    if (action == Action::kLoad || action == Action::kStore ||
        action == Action::kAtomic || action == Action::kCopyAsync) {
      Access& access = function.accesses[step.instruction.detail + operand];
      access.summed = origins.summed[step.uses[operand].id];
      access.involved = origins.involved[step.uses[operand].id];
    }
  }
}

}  // namespace sluice::sim::ptx
