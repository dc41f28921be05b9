// Decodes the instructions that touch only registers.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"
#include "sluice/gpu/sim/ptx/code/decode.h"

namespace sluice::sim::ptx {
namespace {

// The modifiers of a `mul`, an `add` or a `sub` that may be fused.
constexpr auto kFusable = std::to_array<std::string_view>(
    {".f32", ".ftz.f32", ".f64", ".f16", ".ftz.f16", ".f16x2", ".ftz.f16x2",
     ".bf16", ".bf16x2"});

std::string_view ModifiersOf(const Opcode& opcode) {
  return opcode.text().substr(opcode.family().size());
}

Draft::Flow FlowOf(std::string_view family, const Form& form) {
  using enum Draft::Flow;
  const Type type = form.operands[0].type;
  if (BytesOf(type) != 8 || type == Type::kF64) return kUnknown;
  const size_t count = form.operands.size();
  if ((family == "mov" && count == 2) ||
      ((family == "add" || family == "sub") && count == 3)) {
    return kSum;
  }
  if (family == "mad" && count == 4) return kLastAdded;
  return family == "selp" ? kChoice : kUnknown;
}

}  // namespace

bool ArithmeticDecoder::Decode() {
  Opcode& opcode = emitter_.opcode();
  if (opcode.family() == "mov" && DecodeWideMove()) return true;
  std::vector<OperandShape> shapes;
  for (size_t i = 0; i < emitter_.operand_count(); ++i) {
    using Kind = OperandShape::Kind;
    const Operand& operand = emitter_.operand(i);
    // Triton puts braces round a single register.
    const bool is_vector =
        operand.kind == Operand::Kind::kVector &&
        (operand.terms.size() > 1 || opcode.family() != "mov");
    shapes.push_back({operand.kind == Operand::Kind::kPair ? Kind::kPair
                      : is_vector                          ? Kind::kVector
                                                           : Kind::kScalar,
                      static_cast<int>(operand.terms.size())});
  }
  const Form* form = emitter_.FindForm(opcode.text(), shapes);
  if (form == nullptr) return false;
  emitter_.Require(form->least_target, form->least_version);
  while (!opcode.left().empty()) opcode.Take(opcode.left().front());

  Uses uses = BindOperands(*form);
  Instruction instruction = {.compute = form->compute,
                             .flags = form->flags,
                             .action = form->needs_whole_warp
                                           ? Action::kComputeTogether
                                           : Action::kCompute};
  const std::string_view family = opcode.family();
  if (family == "selp") instruction.gate = Gate::kSelect;
  if (opcode.text() == "and.pred") instruction.gate = Gate::kAndPredicates;
  if (opcode.text() == "or.pred") instruction.gate = Gate::kOrPredicates;
  const bool may_fuse = std::ranges::count(kFusable, ModifiersOf(opcode)) > 0;
  if (may_fuse && family == "mul") {
    EmitProduct(instruction, std::move(uses), form->operands[0].type);
  } else if (may_fuse && (family == "add" || family == "sub")) {
    EmitSum(instruction, uses);
  } else {
    emitter_.Emit(instruction, std::move(uses)).flow = FlowOf(family, *form);
  }
  return true;
}

// A move of a whole vector, or of a .b128, is a move of each of its registers.
bool ArithmeticDecoder::DecodeWideMove() {
  Opcode& opcode = emitter_.opcode();
  const std::optional<int> vector = opcode.TakeOneOf({"v2", "v4"});
  if (!vector && !opcode.Has("b128")) return false;
  const std::optional<Type> type = opcode.TakeType();
  if (!type || *type == Type::kPred) emitter_.Invalid("it needs a type");
  emitter_.ExpectOperands(2);
  const auto registers = [&](int index) {
    const Operand& operand = emitter_.operand(index);
    if (vector)
      return emitter_.Elements(operand, *type, 2 << *vector, index == 0);
    emitter_.Require(70, 83);
    if (operand.terms.size() == 4) emitter_.Unsupported();
    return operand.terms.size() == 2
               ? emitter_.Elements(operand, Type::kB64, 2, index == 0)
               : emitter_.Elements(operand, Type::kB128, 1, index == 0);
  };
  const std::string_view move = BytesOf(*type) >= 8 ? "mov.b64" : "mov.b32";
  RegisterIds from = registers(1);
  for (RegisterId& id : from) id = emitter_.Evaluate(move, {id});
  for (size_t i = 0; const RegisterId to : registers(0)) {
    emitter_.Emit(move, {to, from[i++]});
  }
  return true;
}

Uses ArithmeticDecoder::BindOperands(const Form& form) {
  using Role = Form::Operand::Role;
  std::vector<const Term*> terms;
  for (size_t i = 0; i < emitter_.operand_count(); ++i) {
    const Operand& operand = emitter_.operand(i);
    if (operand.kind == Operand::Kind::kAddress) {
      emitter_.Invalid("it takes no address");
    }
    for (const Term& term : operand.terms) {
      // A video instruction may select parts of a register, as in `a.b3201`.
      if (emitter_.opcode().family().starts_with('v') &&
          term.name.find('.') != std::string_view::npos) {
        emitter_.Unsupported();
      }
      terms.push_back(&term);
    }
  }
  const bool has_carry = form.operands.back().role == Role::kCarry;
  if (terms.size() + has_carry != form.operands.size()) {
    emitter_.Invalid("it has the wrong number of operands");
  }
  Uses uses;
  for (const Term* term : terms) {
    const auto& [type, role, may_be_wider] = form.operands[uses.size()];
    const Fit fit = may_be_wider ? Fit::kMayBeWider : Fit::kExact;
    uses.push_back(role == Role::kResult
                       ? Draft::Use{emitter_.Result(*term, type, fit), true}
                       : Draft::Use{emitter_.Source(*term, type, fit)});
  }
  // As something that is only read, the flag keeps a place of its own.
  if (has_carry) uses.push_back({emitter_.carry()});
  return uses;
}

ArithmeticDecoder::Version ArithmeticDecoder::VersionOf(RegisterId id) const {
  return {id, emitter_.draft().registers[id].writes};
}

void ArithmeticDecoder::EmitProduct(const Instruction& instruction, Uses uses,
                                    Type type) {
  const RegisterId result = uses[0].id;
  for (Draft::Use& factor : absl::MakeSpan(uses).subspan(1)) {
    if (factor.id != result) continue;
    factor.id =
        emitter_.Evaluate(BytesOf(type) == 8 ? "mov.b64" : "mov.b32", {result});
  }
  if (emitter_.Emit(instruction, uses).guard != kAlwaysTrue) return;
  products_[VersionOf(result)] = {ModifiersOf(emitter_.opcode()),
                                  VersionOf(uses[1].id), VersionOf(uses[2].id)};
}

void ArithmeticDecoder::EmitSum(const Instruction& instruction,
                                const Uses& uses) {
  const std::string_view modifiers = ModifiersOf(emitter_.opcode());
  for (const int side : {1, 2}) {
    const auto found = products_.find(VersionOf(uses[side].id));
    if (found == products_.end()) continue;
    const auto [product_modifiers, left, right] = found->second;
    if (product_modifiers != modifiers || left != VersionOf(left.first) ||
        right != VersionOf(right.first)) {
      continue;
    }
    RegisterId factor = left.first;
    RegisterId addend = uses[3 - side].id;
    if (emitter_.opcode().family() == "sub") {
      RegisterId& negated = side == 1 ? addend : factor;
      negated = emitter_.Evaluate(absl::StrCat("neg", modifiers), {negated});
    }
    const RegisterId fused = emitter_.Evaluate(
        absl::StrCat("fma.rn", modifiers), {factor, right.first, addend});
    emitter_.Emit(instruction, uses);
    const RegisterId coin = emitter_.PresetRegister(
        Preset::Kind::kCoin, Type::kPred, emitter_.draft().steps.size());
    coins_[found->first].push_back(coin);
    emitter_.Emit(modifiers == ".f64" ? "selp.b64" : "selp.b32",
                  {uses[0].id, fused, uses[0].id, coin});
    return;
  }
  emitter_.Emit(instruction, uses);
}

void ArithmeticDecoder::Finish() {
  if (coins_.empty()) return;
  Draft& draft = emitter_.draft();
  std::vector<uint32_t> writes(draft.registers.size());
  absl::flat_hash_map<Version, size_t> reads;
  for (const Draft::Step& step : draft.steps) {
    for (const Draft::Use& use : step.uses) {
      if (!use.writes) ++reads[{use.id, writes[use.id]}];
    }
    for (const Draft::Use& use : step.uses) writes[use.id] += use.writes;
  }
  for (const auto& [product, coins] : coins_) {
    if (reads[product] == coins.size()) continue;
    for (const RegisterId coin : coins) {
      draft.registers[coin].preset = Preset{.type = Type::kPred};
    }
  }
}

}  // namespace sluice::sim::ptx
