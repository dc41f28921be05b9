// Turns the operands of one instruction after another into registers, and adds
// steps to a draft. Every method may throw a Refusal.

#ifndef SLUICE_GPU_SIM_PTX_CODE_EMITTER_H_
#define SLUICE_GPU_SIM_PTX_CODE_EMITTER_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"
#include "sluice/gpu/sim/ptx/code/draft.h"
#include "sluice/gpu/sim/ptx/code/module_scope.h"
#include "sluice/gpu/sim/ptx/code/scopes.h"
#include "sluice/gpu/sim/ptx/syntax/opcode.h"
#include "sluice/gpu/sim/ptx/syntax/refusal.h"
#include "sluice/gpu/sim/ptx/syntax/tree.h"

namespace sluice::sim::ptx {

using Uses = absl::InlinedVector<Draft::Use, 4>;
using RegisterIds = absl::InlinedVector<RegisterId, 4>;

// Whether a register may be wider than the instruction's type.
enum class Fit : uint8_t { kExact, kMayBeWider };

class Emitter {
 public:
  Emitter(const ModuleScope& module, const FunctionText& text,
          const std::vector<Statement>& body);

  const ModuleScope& module() const { return module_; }
  bool in_kernel() const { return in_kernel_; }
  Draft& draft() { return draft_; }
  Scopes& scopes() { return scopes_; }

  // The instruction in hand.

  void Begin(const Command& command);
  // Refuses it if a modifier was not taken.
  void End();

  Opcode& opcode() { return opcode_; }
  int line() const { return command_->line; }
  size_t operand_count() const { return command_->operands.size(); }
  const Operand& operand(size_t index) const;
  const Term& term(size_t index) const;  // Of an operand that is only that.
  uint64_t integer(size_t index) const;  // Of one that is a constant.

  template <typename... Parts>
  [[noreturn]] void Invalid(const Parts&... parts) const {
    RefuseAsInvalid(line(), command_->opcode, ": ", parts...);
  }
  [[noreturn]] void Unsupported() const {
    RefuseAsUnsupported(line(), command_->opcode);
  }
  void ExpectOperands(size_t count) const;
  Type ExpectType(std::initializer_list<Type> allowed);
  void Require(int target, int version = 0) const;

  // Registers. Source and Result give one as wide as the type needs.

  RegisterId Source(const Term& term, Type type, Fit fit = Fit::kExact);
  RegisterId Result(const Term& term, Type type, Fit fit = Fit::kExact);
  // For an operand of `count` elements. A .b128 is two of .b64.
  RegisterIds Elements(const Operand& operand, Type type, int count,
                       bool is_result);
  // The address of a variable, in the space that it is in.
  RegisterId AddressOf(const Symbol& variable, Type type);
  RegisterId Constant(uint64_t bits, Type type);
  RegisterId PresetRegister(Preset::Kind kind, Type type, uint64_t value);
  RegisterId Temporary(Type type);

  // Steps. They have the guard of the instruction in hand.

  Draft::Step& Emit(Instruction instruction, Uses uses);
  // The first register is the result.
  Draft::Step& Emit(std::string_view opcode,
                    std::initializer_list<RegisterId> registers);
  // Emits it with a new register for its result, and returns that.
  RegisterId Evaluate(std::string_view opcode,
                      std::initializer_list<RegisterId> sources);

  // Null if the opcode is not of arithmetic.
  const Form* FindForm(std::string_view opcode,
                       absl::Span<const OperandShape> shapes);

  RegisterId carry();

 private:
  struct Named {
    RegisterId id;
    Type type;
  };
  struct Widening {
    RegisterId to;
    RegisterId from;
    bool is_signed;
  };

  Named FindRegister(std::string_view name, Type type, Fit fit);
  std::optional<RegisterId> ReadSpecial(std::string_view name, Type type,
                                        Fit fit);
  RegisterId ReadAddress(const Term& term, Type type);

  const ModuleScope& module_;
  const bool in_kernel_;
  Draft draft_;
  Scopes scopes_;

  const Command* command_ = nullptr;
  Opcode opcode_{""};
  RegisterId guard_ = kAlwaysTrue;
  bool guard_is_negated_ = false;
  size_t first_step_ = 0;
  std::vector<Widening> widenings_;  // Of its results, for End to emit.

  std::optional<RegisterId> carry_;
  absl::flat_hash_map<std::tuple<Preset::Kind, Type, uint64_t>, RegisterId>
      presets_;
  absl::node_hash_map<std::string, Form> forms_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_CODE_EMITTER_H_
