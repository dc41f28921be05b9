#include "sluice/gpu/sim/ptx/code/kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/code/decode.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

// A GPU keeps the start of shared memory for itself.
constexpr uint32_t kFirstSharedOffset = 1024;
constexpr uint64_t kMostStaticSharedBytes = 227 << 10;

bool MayWait(const Function& function) {
  return std::ranges::any_of(function.code, [&](const Instruction& each) {
    if (each.action != Action::kLoad && each.action != Action::kAtomic) {
      return false;
    }
    const Access& access = function.accesses[each.detail];
    return access.is_strong && access.space != Space::kShared;
  });
}

bool Observes(const Function& function, const Instruction& instruction) {
  return (instruction.action == Action::kLoad ||
          instruction.action == Action::kAtomic) &&
         function.accesses[instruction.detail].observes;
}

// A loop is the code between a branch and an earlier target.
bool MaySpin(const std::vector<const Function*>& functions) {
  const bool callees_observe = std::any_of(
      functions.begin() + 1, functions.end(), [](const Function* callee) {
        return std::ranges::any_of(callee->accesses, &Access::observes);
      });
  for (const Function* function : functions) {
    int64_t last_observer = -1;
    for (int64_t pc = 0; const Instruction& each : function->code) {
      if (Observes(*function, each) ||
          (each.action == Action::kCall && callees_observe)) {
        last_observer = pc;
      }
      if (each.action == Action::kBranch &&
          function->targets[each.detail] <= last_observer) {
        return true;
      }
      ++pc;
    }
  }
  return false;
}

// A variable of a function is mangled with the function's name, and ends with
// "E", the length of its own name, and that name.
std::string SourceNameOf(std::string_view name) {
  constexpr size_t kLongestName = 99;
  for (size_t length = 1;
       name.starts_with("_ZZ") && length <= std::min(name.size(), kLongestName);
       ++length) {
    const std::string_view own = name.substr(name.size() - length);
    if (name.ends_with(absl::StrCat("E", length, own))) return std::string(own);
  }
  return std::string(name);
}

void PlaceShared(const std::vector<const Function*>& functions, int line,
                 Kernel& kernel) {
  uint64_t offset = kFirstSharedOffset;
  uint64_t packed = 0;
  uint32_t dynamic_alignment = 16;
  std::vector<const char*> dynamic;
  for (const Function* function : functions) {
    for (const SharedVariable& variable : function->shared) {
      if (variable.is_dynamic) {
        dynamic_alignment = std::max(dynamic_alignment, variable.alignment);
        dynamic.push_back(variable.name.data());
        continue;
      }
      if (kernel.shared_offsets.contains(variable.name.data())) continue;
      if (!variable.is_reserved) {
        packed = AlignUp(packed, variable.alignment) + variable.bytes;
      }
      if (packed > kMostStaticSharedBytes) {
        RefuseAsInvalid(line, kernel.entry->name, " declares more than ",
                        kMostStaticSharedBytes, " bytes of shared memory");
      }
      offset = AlignUp(offset, variable.alignment);
      kernel.shared_offsets[variable.name.data()] = offset;
      kernel.shared.push_back({variable, static_cast<uint32_t>(offset),
                               SourceNameOf(variable.name)});
      offset += variable.bytes + kGapBytes;
    }
  }
  kernel.signature.static_shared_bytes = packed;
  kernel.dynamic_shared_offset = AlignUp(offset, dynamic_alignment);
  for (const char* name : dynamic) {
    kernel.shared_offsets[name] = kernel.dynamic_shared_offset;
  }
}

}  // namespace

const Function& Linker::Decoded(int index) {
  std::unique_ptr<Function>& function = functions_[index];
  if (function == nullptr) {
    function = std::make_unique<Function>(
        Decode(module_, module_.text().functions[index]));
  }
  return *function;
}

// An indirect call may reach any function that is no kernel. Most are never
// called, such as the virtual destructors that free their objects, so those
// that the engine cannot run are refused only if they are.
std::vector<int> Linker::Reachable(int index, Kernel& kernel) {
  const std::vector<FunctionText>& texts = module_.text().functions;
  std::vector<int> reached = {index};
  absl::flat_hash_set<int> seen = {index};
  const auto is_new = [&](int other) {
    return texts[other].body && !texts[other].is_kernel &&
           seen.insert(other).second;
  };
  bool has_indirect_call = false;
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Call& call : Decoded(reached[i]).calls) {
      if (call.function == Call::kIndirect) {
        has_indirect_call = true;
      } else if (is_new(call.function)) {
        reached.push_back(call.function);
      }
    }
  }
  for (int other = 0; has_indirect_call && other < std::ssize(texts); ++other) {
    if (!is_new(other)) continue;
    try {
      Decoded(other);
      reached.push_back(other);
    } catch (const Refusal& refusal) {
      if (!absl::IsUnimplemented(refusal.status)) throw;
      kernel.refusals[other] = refusal.status.message();
    }
  }
  return reached;
}

Kernel Linker::Link(int index) {
  const FunctionText& text = module_.text().functions[index];
  Kernel kernel = {&module_, &Decoded(index), ReadSignature(text)};
  std::vector<const Function*> functions;
  for (const int each : Reachable(index, kernel)) {
    functions.push_back(&Decoded(each));
    kernel.functions[each] = functions.back();
    kernel.may_wait |= MayWait(*functions.back());
  }
  kernel.signature.may_spin = MaySpin(functions);
  PlaceShared(functions, text.line, kernel);
  return kernel;
}

}  // namespace sluice::sim::ptx
