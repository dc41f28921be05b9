// A Form while it is being decoded.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_DRAFT_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_DRAFT_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"
#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/syntax/opcode.h"
#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx::arithmetic {

using Types = std::initializer_list<Type>;

bool IsOneOf(Type type, Types types);

// A family's decoder takes modifiers from the draft, and tells it the operands
// and the computation. The draft remembers the first complaint and always gives
// a usable answer, so a decoder runs straight through with no error handling.
class Draft {
 public:
  Draft(std::string_view opcode, absl::Span<const OperandShape> shapes)
      : opcode_(opcode), written_(shapes) {}

  std::string_view family() const { return opcode_.family(); }
  Opcode& opcode() { return opcode_; }

  // How the text writes an operand. One that it lacks counts as a scalar.
  OperandShape written(int operand) const;
  int written_count() const { return static_cast<int>(written_.size()); }

  // Each of these takes a modifier that must be there.
  Type TakeType(Types allowed);
  int TakeOneOf(std::initializer_list<std::string_view> choices);

  // Takes a modifier if it is there, and then sets the flag.
  bool TakeFlag(std::string_view modifier, uint32_t flag);

  void SetFlags(uint32_t flags) { form_.flags |= flags; }
  uint32_t flags() const { return form_.flags; }

  // The complaint is for people, and starts in lower case.
  void Require(bool condition, std::string_view complaint);
  void Unimplemented(std::string_view what);

  // Raises the oldest .target and .version that allow the instruction.
  void Needs(int target, int version);
  void NeedsWholeWarp() { form_.needs_whole_warp = true; }

  // It holds for the operands that are added afterwards.
  void AllowWiderRegisters() { may_be_wider_ = true; }

  // These add operands, in the order of the text.
  void AddResult(Type type, OperandShape shape = {});
  void AddSource(Type type, OperandShape shape = {});
  void AddPair(Type first, Type second);
  void AddCarry();

  void Computes(Compute compute) { form_.compute = compute; }

  // For the usual instruction, which has one result and then scalar sources.
  void Computes(Compute compute, Type result, Types sources);

  // Fails if there was a complaint, if a modifier was not taken, or if the text
  // has other operands.
  absl::StatusOr<Form> Finish() &&;

 private:
  void Add(Type type, Form::Operand::Role role, OperandShape shape);

  Opcode opcode_;
  absl::Span<const OperandShape> written_;
  absl::InlinedVector<OperandShape, 6> expected_;
  bool may_be_wider_ = false;
  Form form_;
  absl::Status status_;
};

inline OperandShape VectorOf(int count) {
  return {OperandShape::Kind::kVector, count};
}

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_DRAFT_H_
