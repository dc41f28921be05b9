// Gives each register its place among a warp's registers.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "sluice/gpu/sim/ptx/code/draft.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

// For one warp. It is 131,072 registers of 32 bits.
constexpr uint32_t kMostRegisterBytes = 16 << 20;
constexpr std::array<uint32_t, 3> kBytesOfWidth = {64, 128, 256};
constexpr uint32_t kUnplaced = UINT32_MAX;

struct Lifetime {
  bool is_seen = false;
  bool is_brief = false;  // It is written, and then used, in one basic block.
  uint32_t block = 0;
  uint32_t last_step = 0;
  uint32_t offset = kUnplaced;
};

std::vector<Lifetime> FindLifetimes(const Draft& draft) {
  std::vector<Lifetime> lifetimes(draft.registers.size());
  uint32_t block = 0;
  for (uint32_t i = 0; i < draft.steps.size(); ++i) {
    const Draft::Step& step = draft.steps[i];
    if (step.starts_block) ++block;
    const auto note = [&](RegisterId id, bool is_defined) {
      Lifetime& lifetime = lifetimes[id];
      if (!lifetime.is_seen) lifetime = {true, is_defined, block};
      if (lifetime.block != block) lifetime.is_brief = false;
      lifetime.last_step = i;
    };
    note(step.guard, false);
    for (const auto& [id, writes] : step.uses) {
      if (!writes) note(id, false);
    }
    for (const auto& [id, writes] : step.uses) {
      note(id, step.guard == kAlwaysTrue || draft.registers[id].is_temporary);
    }
  }
  for (const RegisterId id : draft.passed) lifetimes[id].is_brief = false;
  return lifetimes;
}

class Placer {
 public:
  explicit Placer(Draft& draft)
      : draft_(draft), lifetimes_(FindLifetimes(draft)) {}

  uint32_t OffsetOf(RegisterId id, int line) {
    Lifetime& lifetime = lifetimes_[id];
    if (lifetime.offset != kUnplaced) return lifetime.offset;
    Function& function = draft_.function;
    const Draft::Register& facts = draft_.registers[id];
    std::vector<uint32_t>& spare = spare_[static_cast<size_t>(facts.width)];
    if (lifetime.is_brief && !spare.empty()) {
      lifetime.offset = spare.back();
      spare.pop_back();
      return lifetime.offset;
    }
    lifetime.offset = function.register_bytes;
    function.register_bytes += kBytesOfWidth[static_cast<size_t>(facts.width)];
    if (function.register_bytes > kMostRegisterBytes) {
      RefuseAsUnsupported(line, "a function with so many live registers");
    }
    if (facts.preset) {
      function.presets.push_back(*facts.preset);
      function.presets.back().offset = lifetime.offset;
    }
    return lifetime.offset;
  }

  void ReleaseAfter(uint32_t step, RegisterId id) {
    Lifetime& lifetime = lifetimes_[id];
    if (!lifetime.is_brief || lifetime.last_step != step) return;
    lifetime.is_brief = false;
    spare_[static_cast<size_t>(draft_.registers[id].width)].push_back(
        lifetime.offset);
  }

 private:
  Draft& draft_;
  std::vector<Lifetime> lifetimes_;
  std::array<std::vector<uint32_t>, 3> spare_;  // By width.
};

}  // namespace

void PlaceRegisters(Draft& draft) {
  Function& function = draft.function;
  Placer placer(draft);
  const int first_line = draft.steps.front().instruction.line;
  placer.OffsetOf(kAlwaysTrue, first_line);
  for (const RegisterId id : draft.passed) {
    function.offsets.push_back(placer.OffsetOf(id, first_line));
  }
  for (uint32_t i = 0; i < draft.steps.size(); ++i) {
    const Draft::Step& step = draft.steps[i];
    Instruction& instruction = function.code.emplace_back(step.instruction);
    instruction.guard = placer.OffsetOf(step.guard, instruction.line);
    instruction.operands = function.offsets.size();
    instruction.operand_count = step.uses.size();
    for (const Draft::Use& use : step.uses) {
      function.offsets.push_back(placer.OffsetOf(use.id, instruction.line));
    }
    placer.ReleaseAfter(i, step.guard);
    for (const Draft::Use& use : step.uses) placer.ReleaseAfter(i, use.id);
  }
}

}  // namespace sluice::sim::ptx
