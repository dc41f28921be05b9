// The instructions that touch only registers: arithmetic, logic, comparisons,
// conversions, moves and matrix products.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_ARITHMETIC_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_ARITHMETIC_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx {

// How an operand is written.
struct OperandShape {
  enum class Kind : uint8_t { kScalar, kVector, kPair };

  Kind kind = Kind::kScalar;
  int count = 1;  // Of its elements.
};

// The form of an instruction such as "fma.rn.f32". The result is NOT_FOUND if
// its family is not one of these, INVALID_ARGUMENT if PTX has no such modifiers
// or operands, and UNIMPLEMENTED if it has and the engine does not. Messages
// name neither the instruction nor its line, which the caller adds.
absl::StatusOr<Form> FormOf(std::string_view opcode,
                            absl::Span<const OperandShape> shapes);

// What `atom` and `red` store, given the bits in memory and the operand's.
using Combine = uint64_t (*)(uint64_t old, uint64_t operand);

// For "add", "min" or "max" on a floating-point type, packed ones included.
// Null if there is none. Additions of .f32 flush subnormals only in global
// memory, so the two spaces differ.
Combine FloatAtomic(std::string_view operation, Type type, bool global);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_ARITHMETIC_H_
