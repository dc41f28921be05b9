#include "sluice/gpu/sim/ptx/code/emitter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace sluice::sim::ptx {

Emitter::Emitter(const ModuleScope& module, const FunctionText& text,
                 const std::vector<Statement>& body)
    : module_(module),
      in_kernel_(text.is_kernel),
      draft_{.function = {.name = text.name},
             .registers = {{Width::kPredicate,
                            Preset{.type = Type::kPred, .value = 1}}}},
      scopes_(module, text, body, draft_) {}

void Emitter::Begin(const Command& command) {
  command_ = &command;
  opcode_ = Opcode(command.opcode);
  first_step_ = draft_.steps.size();
  guard_ = kAlwaysTrue;
  guard_is_negated_ = command.guard && command.guard->negated;
  if (command.guard) {
    guard_ = FindRegister(command.guard->name, Type::kPred, Fit::kExact).id;
  }
}

void Emitter::End() {
  if (!opcode_.left().empty()) {
    Invalid("it does not take .", opcode_.left().front(), " here");
  }
  for (const auto& [to, from, is_signed] : std::exchange(widenings_, {})) {
    Emit(is_signed ? "cvt.s64.s32" : "cvt.u64.u32", {to, from});
  }
  if (draft_.steps.size() == first_step_)
    Emit({.action = Action::kNothing}, {});
  draft_.steps[first_step_].instruction.counted = true;
}

const Operand& Emitter::operand(size_t index) const {
  if (index >= operand_count()) Invalid("it has too few operands");
  return command_->operands[index];
}

const Term& Emitter::term(size_t index) const {
  if (operand(index).kind != Operand::Kind::kTerm) {
    Invalid("operand ", index + 1, " must be a name or a number");
  }
  return operand(index).terms[0];
}

uint64_t Emitter::integer(size_t index) const {
  if (term(index).kind != Term::Kind::kInteger) {
    Invalid("operand ", index + 1, " must be a constant integer");
  }
  return term(index).bits;
}

void Emitter::ExpectOperands(size_t count) const {
  if (operand_count() != count) {
    Invalid("it takes ", count, " operands, not ", operand_count());
  }
}

Type Emitter::ExpectType(std::initializer_list<Type> allowed) {
  const std::optional<Type> type = opcode_.TakeType();
  if (!type) Invalid("it needs a type");
  if (std::ranges::find(allowed, *type) == allowed.end()) {
    Invalid("it does not take .", NameOf(*type));
  }
  return *type;
}

void Emitter::Require(int target, int version) const {
  if (module_.text().target < target) {
    Invalid("it needs .target sm_", target, " or later");
  }
  if (module_.text().version < version) {
    Invalid("it needs .version ", version / 10, ".", version % 10, " or later");
  }
}

RegisterId Emitter::Constant(uint64_t bits, Type type) {
  if (type != Type::kPred) type = BytesOf(type) == 8 ? Type::kB64 : Type::kB32;
  return PresetRegister(Preset::Kind::kConstant, type, bits);
}

RegisterId Emitter::PresetRegister(Preset::Kind kind, Type type,
                                   uint64_t value) {
  const auto [known, is_new] =
      presets_.try_emplace({kind, type, value}, draft_.registers.size());
  if (is_new) {
    draft_.registers.push_back({WidthOf(type), Preset{kind, type, value}});
  }
  return known->second;
}

RegisterId Emitter::Temporary(Type type) {
  draft_.registers.push_back({.width = WidthOf(type), .is_temporary = true});
  return draft_.registers.size() - 1;
}

RegisterId Emitter::carry() {
  if (!carry_) {
    carry_ = draft_.registers.size();
    draft_.registers.push_back({Width::kPredicate});
  }
  return *carry_;
}

Draft::Step& Emitter::Emit(Instruction instruction, Uses uses) {
  instruction.line = line();
  instruction.guard_flip = guard_is_negated_ ? kAllLanes : 0;
  for (const auto& [id, writes] : uses) draft_.registers[id].writes += writes;
  draft_.steps.push_back({instruction, guard_, std::move(uses)});
  return draft_.steps.back();
}

Draft::Step& Emitter::Emit(std::string_view opcode,
                           std::initializer_list<RegisterId> registers) {
  const Form& form =
      *FindForm(opcode, std::vector<OperandShape>(registers.size()));
  Uses uses;
  for (const RegisterId id : registers) uses.push_back({id, uses.empty()});
  return Emit({.compute = form.compute,
               .flags = form.flags,
               .action = Action::kCompute},
              std::move(uses));
}

RegisterId Emitter::Evaluate(std::string_view opcode,
                             std::initializer_list<RegisterId> sources) {
  const Form& form =
      *FindForm(opcode, std::vector<OperandShape>(sources.size() + 1));
  const RegisterId result = Temporary(form.operands[0].type);
  Uses uses = {{result, true}};
  for (const RegisterId id : sources) uses.push_back({id});
  Emit({.compute = form.compute,
        .flags = form.flags,
        .action = Action::kCompute},
       std::move(uses));
  return result;
}

const Form* Emitter::FindForm(std::string_view opcode,
                              absl::Span<const OperandShape> shapes) {
  std::string key(opcode);
  for (const auto& [kind, count] : shapes) {
    absl::StrAppend(&key, " ", static_cast<int>(kind) + 3 * count);
  }
  if (const auto known = forms_.find(key); known != forms_.end()) {
    return &known->second;
  }
  absl::StatusOr<Form> form = FormOf(opcode, shapes);
  if (absl::IsNotFound(form.status())) return nullptr;
  if (absl::IsUnimplemented(form.status())) Unsupported();
  if (!form.ok()) Invalid(form.status().message());
  return &(forms_[key] = *std::move(form));
}

}  // namespace sluice::sim::ptx
