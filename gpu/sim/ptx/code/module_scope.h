// What a module declares outside its functions.

#ifndef SLUICE_GPU_SIM_PTX_CODE_MODULE_SCOPE_H_
#define SLUICE_GPU_SIM_PTX_CODE_MODULE_SCOPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/launch.h"
#include "sluice/gpu/sim/ptx/syntax/tree.h"

namespace sluice::sim::ptx {

// Variables lie at least this far apart, so that an overrun of one is not taken
// for a use of the next. It keeps the banks of shared memory as they would be.
inline constexpr uint32_t kGapBytes = 256;

class ModuleScope {
 public:
  struct Variable {
    const Declaration* declaration = nullptr;
    uint64_t offset = 0;  // Among the module's variables, unless it is shared.
  };

  // May throw a Refusal.
  explicit ModuleScope(ModuleText text);
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;

  const ModuleText& text() const { return text_; }

  const Variable* FindVariable(std::string_view name) const;

  // An index into text().functions: of the definition, if there is one.
  std::optional<int> FindFunction(std::string_view name) const;

  // The .global and .const variables, and the size of the memory they share.
  const std::vector<Variable>& stored() const { return stored_; }
  uint64_t stored_bytes() const { return stored_bytes_; }

  // The .const ones come first, and take this much.
  uint64_t constant_bytes() const { return constant_bytes_; }

  // Gives them their first values, in memory that holds zeros.
  void Initialize(std::byte* memory) const;

 private:
  void AddFunction(int index);
  void AddVariable(const Declaration& declaration);
  uint64_t ValueOf(const Declaration& variable,
                   const Declaration::Initial& initial, uint64_t base) const;

  const ModuleText text_;
  absl::flat_hash_map<std::string_view, Variable> variables_;
  absl::flat_hash_map<std::string_view, int> functions_;
  std::vector<Variable> stored_;
  uint64_t stored_bytes_ = 0;
  uint64_t constant_bytes_ = 0;
};

// All but the size of its shared memory. May throw a Refusal.
Signature ReadSignature(const FunctionText& kernel);

// A number's bits as a value of the type. Refuses one of the wrong kind.
uint64_t ConstantBits(const Term& number, Type type, int line);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_MODULE_SCOPE_H_
