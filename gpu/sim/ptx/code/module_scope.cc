#include "sluice/gpu/sim/ptx/code/module_scope.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "sluice/gpu/sim/ptx/code/function.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"

namespace sluice::sim::ptx {
namespace {

constexpr uint64_t kMostStoredBytes = uint64_t{1} << 44;
constexpr uint64_t kMostParameterBytes = 32764;

Signature::Parameter::Kind ParameterKind(const Declaration& parameter) {
  using enum Signature::Parameter::Kind;
  if (parameter.is_pointer) return kPointer;
  if (parameter.is_array || parameter.vector > 1) return kBits;
  if (IsInteger(parameter.type)) return kInteger;
  return KindOf(parameter.type) == TypeKind::kFloat ? kFloat : kBits;
}

}  // namespace

ModuleScope::ModuleScope(ModuleText text) : text_(std::move(text)) {
  for (int i = 0; i < std::ssize(text_.functions); ++i) AddFunction(i);
  for (const Declaration& variable : text_.variables) {
    if (variable.space == Space::kConst) AddVariable(variable);
  }
  constant_bytes_ = stored_bytes_;
  for (const Declaration& variable : text_.variables) {
    if (variable.space != Space::kConst) AddVariable(variable);
  }
  for (const Variable& variable : stored_) {
    for (const Declaration::Initial& initial : variable.declaration->initial) {
      ValueOf(*variable.declaration, initial, 0);
    }
  }
}

void ModuleScope::AddFunction(int index) {
  const FunctionText& function = text_.functions[index];
  int& known = functions_.try_emplace(function.name, index).first->second;
  if (known == index || !function.body) return;
  if (text_.functions[known].body) {
    RefuseAsInvalid(function.line, function.name, " is defined twice");
  }
  known = index;
}

void ModuleScope::AddVariable(const Declaration& declaration) {
  // One that is only declared stays unknown, as it would to the driver's
  // linker.
  if (declaration.is_external && declaration.space != Space::kShared) return;
  if (declaration.numbered) {
    RefuseAsUnsupported(declaration.line, "numbered variables");
  }
  if (declaration.elements == 0 && !declaration.is_external) {
    RefuseAsInvalid(declaration.line, declaration.name, " has no size");
  }
  Variable variable = {&declaration};
  if (declaration.space != Space::kShared) {
    variable.offset = AlignUp(stored_bytes_, declaration.alignment);
    stored_bytes_ = variable.offset + declaration.bytes() + kGapBytes;
    if (stored_bytes_ > kMostStoredBytes) {
      RefuseAsInvalid(declaration.line, "the variables fit on no device");
    }
    stored_.push_back(variable);
  }
  if (functions_.contains(declaration.name) ||
      !variables_.emplace(declaration.name, variable).second) {
    RefuseAsInvalid(declaration.line, declaration.name, " is defined twice");
  }
}

const ModuleScope::Variable* ModuleScope::FindVariable(
    std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

std::optional<int> ModuleScope::FindFunction(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) return std::nullopt;
  return found->second;
}

uint64_t ModuleScope::ValueOf(const Declaration& variable,
                              const Declaration::Initial& initial,
                              uint64_t base) const {
  const Term& term = initial.value;
  if (term.kind != Term::Kind::kName) {
    return ConstantBits(term, variable.type, variable.line) >> initial.shift;
  }
  if (const std::optional<int> function = FindFunction(term.name)) {
    return (kFunctionWindow + *function) >> initial.shift;
  }
  const Variable* other = FindVariable(term.name);
  if (other == nullptr || other->declaration->space == Space::kShared) {
    RefuseAsInvalid(variable.line, term.name,
                    " is no function, and no .global or .const variable");
  }
  return (base + other->offset + term.bits) >> initial.shift;
}

void ModuleScope::Initialize(std::byte* memory) const {
  for (const auto& [variable, offset] : stored_) {
    const int size = BytesOf(variable->type);
    for (const Declaration::Initial& initial : variable->initial) {
      const uint64_t value =
          ValueOf(*variable, initial, reinterpret_cast<uint64_t>(memory));
      std::memcpy(memory + offset + initial.element * size, &value,
                  std::min(size, 8));
    }
  }
}

Signature ReadSignature(const FunctionText& kernel) {
  Signature signature = {.required_block = kernel.required_threads};
  for (const Declaration& parameter : kernel.parameters) {
    if (parameter.space != Space::kParam || parameter.elements == 0) {
      RefuseAsInvalid(parameter.line,
                      "a kernel's parameter must be a .param of known size");
    }
    const uint64_t offset =
        AlignUp(signature.parameter_bytes, parameter.alignment);
    if (offset + parameter.bytes() > kMostParameterBytes) {
      RefuseAsInvalid(parameter.line, "a kernel's parameters may take ",
                      kMostParameterBytes, " bytes");
    }
    signature.parameters.push_back({static_cast<uint32_t>(offset),
                                    static_cast<uint32_t>(parameter.bytes()),
                                    ParameterKind(parameter)});
    signature.parameter_bytes = offset + parameter.bytes();
  }
  if (kernel.max_threads) {
    uint64_t threads = 1;
    for (const uint32_t size : *kernel.max_threads) {
      threads = std::min<uint64_t>(threads * size, INT32_MAX);
    }
    signature.max_threads = threads;
  }
  return signature;
}

uint64_t ConstantBits(const Term& number, Type type, int line) {
  const bool is_bits = KindOf(type) == TypeKind::kBits;
  if (number.kind == Term::Kind::kInteger) {
    if (type == Type::kPred) return number.bits != 0;
    if (KindOf(type) != TypeKind::kFloat && type != Type::kBf16 &&
        type != Type::kBf16x2)
      return number.bits;
  } else {
    const bool is_double = number.kind == Term::Kind::kFloat64;
    if ((is_bits || type == Type::kF32 || type == Type::kF64) &&
        BytesOf(type) == (is_double ? 8 : 4)) {
      return number.bits;
    }
    if (type == Type::kF32) {
      return std::bit_cast<uint32_t>(
          static_cast<float>(std::bit_cast<double>(number.bits)));
    }
    if (type == Type::kF64) {
      return std::bit_cast<uint64_t>(
          double{std::bit_cast<float>(static_cast<uint32_t>(number.bits))});
    }
  }
  RefuseAsInvalid(line, "this kind of constant cannot be a .", NameOf(type));
}

}  // namespace sluice::sim::ptx
