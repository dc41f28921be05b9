#include "sluice/gpu/sim/ptx/code/scopes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/numbers.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

constexpr size_t kDeepestScope = 256;

}  // namespace

int RegisterCount(const Declaration& declaration) {
  return declaration.type == Type::kB128 ? 2 : declaration.vector;
}

Scopes::Scopes(const ModuleScope& module, const FunctionText& function,
               const std::vector<Statement>& body, Draft& draft)
    : module_(module), draft_(draft) {
  CollectLabels(body);
  Open(function.line);
  if (function.is_kernel) {
    const Signature signature = ReadSignature(function);
    for (size_t i = 0; const Declaration& parameter : function.parameters) {
      const Symbol symbol = {&parameter, Space::kParam,
                             signature.parameters[i++].offset};
      if (!open_.back().symbols.emplace(parameter.name, symbol).second) {
        RefuseAsInvalid(parameter.line, parameter.name, " is declared twice");
      }
    }
    return;
  }
  for (const Declaration& parameter : function.parameters) {
    draft.function.parameters.push_back(DeclarePassed(parameter));
  }
  for (const Declaration& result : function.results) {
    draft.function.results.push_back(DeclarePassed(result));
  }
}

void Scopes::CollectLabels(const std::vector<Statement>& body) {
  labels_.emplace_back();
  std::vector<size_t> open = {0};
  for (const Statement& statement : body) {
    if (std::holds_alternative<OpenScope>(statement)) {
      open.push_back(labels_.size());
      labels_.emplace_back();
    } else if (std::holds_alternative<CloseScope>(statement)) {
      open.pop_back();
    } else if (const auto* label = std::get_if<Label>(&statement);
               label != nullptr &&
               !labels_[open.back()].emplace(label->name, label).second) {
      RefuseAsInvalid(label->line, label->name, " is defined twice");
    }
  }
}

void Scopes::Open(int line) {
  if (open_.size() == kDeepestScope) {
    RefuseAsUnsupported(line, "more than ", kDeepestScope, " nested scopes");
  }
  open_.push_back({&labels_[scopes_opened_++], local_bytes_});
}

void Scopes::Close() {
  local_bytes_ = open_.back().local_bytes_before;
  open_.pop_back();
}

Slot Scopes::DeclarePassed(const Declaration& declaration) {
  if (declaration.elements == 0) {
    RefuseAsUnsupported(declaration.line, "a parameter of unknown size");
  }
  const Symbol symbol = Declare(declaration);
  const auto bytes = static_cast<uint32_t>(declaration.bytes());
  if (symbol.space == Space::kLocal) {
    return {Slot::Kind::kLocal, static_cast<uint32_t>(symbol.place), bytes};
  }
  if (bytes == 0 || RegisterCount(declaration) > 1) {
    RefuseAsUnsupported(declaration.line, "this kind of .reg parameter");
  }
  draft_.passed.push_back(symbol.place);
  return {bytes == 8 ? Slot::Kind::kRegister64 : Slot::Kind::kRegister32,
          static_cast<uint32_t>(draft_.passed.size() - 1), bytes};
}

Symbol Scopes::Declare(const Declaration& declaration) {
  Scope& scope = open_.back();
  if (declaration.elements == 0) {
    RefuseAsInvalid(declaration.line, declaration.name, " has no size");
  }
  // Numbered names are given their places as they are used.
  const Symbol symbol = declaration.numbered ? Symbol() : Place(declaration);
  if (declaration.numbered
          ? !scope.numbered.emplace(declaration.name, &declaration).second
          : !scope.symbols.emplace(declaration.name, symbol).second) {
    RefuseAsInvalid(declaration.line, declaration.name, " is declared twice");
  }
  return symbol;
}

Symbol Scopes::Place(const Declaration& declaration) {
  Function& function = draft_.function;
  if (declaration.space == Space::kRegister) {
    const size_t first = draft_.registers.size();
    draft_.registers.resize(first + RegisterCount(declaration),
                            {WidthOf(declaration.type)});
    return {&declaration, Space::kRegister, first};
  }
  if (declaration.space == Space::kShared) {
    function.shared.push_back({declaration.name, declaration.bytes(),
                               declaration.alignment, declaration.is_external});
    return {&declaration, Space::kShared, function.shared.size() - 1};
  }
  if (declaration.space != Space::kLocal &&
      declaration.space != Space::kParam) {
    RefuseAsUnsupported(declaration.line,
                        "a .global or .const variable inside a function");
  }
  const uint64_t offset = AlignUp(local_bytes_, declaration.alignment);
  if (offset + declaration.bytes() > kMostLocalBytes) {
    RefuseAsInvalid(declaration.line, "a thread may have ", kMostLocalBytes,
                    " bytes of local memory");
  }
  local_bytes_ = offset + declaration.bytes();
  function.local_bytes = std::max(function.local_bytes, local_bytes_);
  function.local_alignment =
      std::max(function.local_alignment, declaration.alignment);
  return {&declaration, Space::kLocal, offset};
}

std::optional<Symbol> Scopes::Find(std::string_view name) {
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  uint32_t number = 0;
  const bool is_numbered = absl::SimpleAtoi(name.substr(digits), &number);
  for (Scope& scope : std::views::reverse(open_)) {
    const auto found = scope.symbols.find(name);
    if (found != scope.symbols.end()) return found->second;
    if (!is_numbered) continue;
    const auto family = scope.numbered.find(name.substr(0, digits));
    if (family != scope.numbered.end() && number < family->second->numbered) {
      if (family->second->space != Space::kRegister) {
        RefuseAsUnsupported(family->second->line, "numbered variables");
      }
      return scope.symbols[name] = Place(*family->second);
    }
  }
  const ModuleScope::Variable* variable = module_.FindVariable(name);
  if (variable == nullptr) return std::nullopt;
  const Declaration& declaration = *variable->declaration;
  if (declaration.space != Space::kShared) {
    return Symbol{&declaration, declaration.space, variable->offset};
  }
  const auto [known, is_new] = module_shared_.try_emplace(name);
  if (is_new) known->second = Place(declaration);
  return known->second;
}

const Label* Scopes::FindLabel(std::string_view name) const {
  for (const Scope& scope : std::views::reverse(open_)) {
    const auto found = scope.labels->find(name);
    if (found != scope.labels->end()) return found->second;
  }
  return nullptr;
}

}  // namespace sluice::sim::ptx
