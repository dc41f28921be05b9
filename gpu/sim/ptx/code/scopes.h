// The names that are in scope at a point of a function.

#ifndef SLUICE_GPU_SIM_PTX_CODE_SCOPES_H_
#define SLUICE_GPU_SIM_PTX_CODE_SCOPES_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/code/draft.h"
#include "sluice/gpu/sim/ptx/code/module_scope.h"
#include "sluice/gpu/sim/ptx/syntax/tree.h"

namespace sluice::sim::ptx {

struct Symbol {
  const Declaration* declaration = nullptr;
  // Where it really is. A kernel's parameter is kParam, and any other kLocal.
  Space space = Space::kRegister;
  // A register's id, an index into Function::shared, or an offset. A vector or
  // a .b128 is several registers in a row.
  uint64_t place = 0;
};

class Scopes {
 public:
  // Opens the function's own scope, and declares its parameters.
  Scopes(const ModuleScope& module, const FunctionText& function,
         const std::vector<Statement>& body, Draft& draft);

  // These follow the statements of the body, in order.
  void Open(int line);
  void Close();
  Symbol Declare(const Declaration& declaration);

  std::optional<Symbol> Find(std::string_view name);

  // A label may be used before it appears.
  const Label* FindLabel(std::string_view name) const;

 private:
  using Labels = absl::flat_hash_map<std::string_view, const Label*>;

  struct Scope {
    const Labels* labels = nullptr;
    uint32_t local_bytes_before = 0;
    absl::flat_hash_map<std::string_view, Symbol> symbols;
    absl::flat_hash_map<std::string_view, const Declaration*> numbered;
  };

  void CollectLabels(const std::vector<Statement>& body);
  Slot DeclarePassed(const Declaration& declaration);
  Symbol Place(const Declaration& declaration);

  const ModuleScope& module_;
  Draft& draft_;
  std::vector<Labels> labels_;  // Of each scope, in the order that they open.
  size_t scopes_opened_ = 0;
  std::vector<Scope> open_;
  uint32_t local_bytes_ = 0;  // Those that the open scopes use.
  absl::flat_hash_map<std::string_view, Symbol> module_shared_;
};

// How many registers hold a variable that is declared so.
int RegisterCount(const Declaration& declaration);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_SCOPES_H_
