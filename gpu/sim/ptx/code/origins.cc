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

// A register keeps only the origins that every write to it has.
bool NarrowOrigins(const Draft& draft, std::vector<uint64_t>& origins) {
  bool changed = false;
  for (const Draft::Step& step : draft.steps) {
    const uint64_t result = OriginsOfResult(step, origins);
    for (const auto& [id, writes] : step.uses) {
      if (!writes || (origins[id] & ~result) == 0) continue;
      origins[id] &= result;
      changed = true;
    }
  }
  return changed;
}

}  // namespace

void TraceOrigins(Draft& draft) {
  Function& function = draft.function;
  std::vector<uint64_t> origins;
  for (const Draft::Register& each : draft.registers) {
    origins.push_back(each.writes > 0 ? ~uint64_t{0} : 0);
    if (each.preset && each.preset->kind == Preset::Kind::kParameter &&
        each.width == Width::k64 && function.origins.size() < 64) {
      origins.back() = uint64_t{1} << function.origins.size();
      function.origins.push_back(each.preset->value);
    }
  }
  for (int pass = 0; NarrowOrigins(draft, origins); ++pass) {
    if (pass == kMostOriginPasses) return;
  }
  for (const Draft::Step& step : draft.steps) {
    const Instruction& instruction = step.instruction;
    if (instruction.action == Action::kLoad ||
        instruction.action == Action::kStore ||
        instruction.action == Action::kAtomic) {
      function.accesses[instruction.detail].origins = origins[step.uses[0].id];
    } else if (instruction.action == Action::kCopyAsync) {
      function.accesses[instruction.detail + 1].origins =
          origins[step.uses[1].id];
    }
  }
}

}  // namespace sluice::sim::ptx
