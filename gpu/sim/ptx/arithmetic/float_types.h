// What the decoders of floating-point instructions share.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_FLOAT_TYPES_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_FLOAT_TYPES_H_

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/syntax/type.h"

namespace sluice::sim::ptx::arithmetic {

inline bool IsHalf(Type type) {
  return type == Type::kF16 || type == Type::kF16x2;
}
inline bool IsBfloat(Type type) {
  return type == Type::kBf16 || type == Type::kBf16x2;
}
inline bool IsPair(Type type) {
  return type == Type::kF16x2 || type == Type::kBf16x2;
}

// Sets kPacked if the type is a pair.
inline Type TakeFloatType(Draft& draft) {
  using enum Type;
  const Type type = draft.TakeType({kF32, kF64, kF16, kF16x2, kBf16, kBf16x2});
  if (IsPair(type)) draft.SetFlags(kPacked);
  return type;
}

// Takes .ftz, if it is there and the type is one that usually allows it.
inline void TakeFlush(Draft& draft, Type type) {
  if (type == Type::kF32 || IsHalf(type)) draft.TakeFlag("ftz", kFlush);
}

// Says whether there was a rounding.
inline bool TakeRounding(Draft& draft) {
  const auto rounding = draft.opcode().TakeOneOf({"rn", "rz", "rm", "rp"});
  draft.SetFlags(rounding.value_or(0));
  return rounding.has_value();
}

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_FLOAT_TYPES_H_
