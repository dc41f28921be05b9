// Floating-point arithmetic whose results are exactly specified.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/float_types.h"
#include "sluice/gpu/sim/ptx/arithmetic/floats.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/gpu/sim/ptx/arithmetic/rounding.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

template <typename F>
BitsOf<F> FloatQuotient(Mode mode, BitsOf<F> a, BitsOf<F> b) {
  return ResultOf<F>(mode, ValueOf<F>(mode, a) / ValueOf<F>(mode, b));
}

template <typename F>
BitsOf<F> Reciprocal(Mode mode, BitsOf<F> a) {
  return FloatQuotient<F>(mode, F::kOne, a);
}

template <typename F>
BitsOf<F> SquareRoot(Mode mode, BitsOf<F> a) {
  return ResultOf<F>(mode, std::sqrt(ValueOf<F>(mode, a)));
}

// Neither of these changes the sign of a NaN.
template <typename F>
BitsOf<F> FloatNegative(Mode mode, BitsOf<F> a) {
  return Finished<F>(mode, F::IsNan(a) ? a : a ^ F::kSign);
}

template <typename F>
BitsOf<F> FloatMagnitude(Mode mode, BitsOf<F> a) {
  return Finished<F>(mode, F::IsNan(a) ? a : a & ~F::kSign);
}

template <typename F>
BitsOf<F> CopySign(Mode, BitsOf<F> sign, BitsOf<F> magnitude) {
  return (sign & F::kSign) | (magnitude & ~F::kSign);
}

template <auto kFunction, uint32_t kFlags, typename... Sources>
auto WithFlags(Mode, Sources... sources) {
  return kFunction({kFlags}, sources...);
}

// A loop that is compiled for just these flags.
template <auto kFunction, uint32_t kFlags, typename Result, typename... Sources>
Compute LoopFor(Result (*)(Mode, Sources...)) {
  return Vectorised<WithFlags<kFunction, kFlags, Sources...>>();
}

// The loop for a function of one format. Most instructions have no modifiers,
// and get one that does not look for any.
template <typename F, auto kFunction>
Compute FloatLoop(uint32_t flags) {
  if constexpr (F::kMantissaBits < F32::kMantissaBits) {
    constexpr auto kHalves = kOnHalves<kFunction>;
    return flags == 0 ? LoopFor<kHalves, 0>(kHalves) : Vectorised<kHalves>();
  } else {
    return flags == 0 ? LoopFor<kFunction, 0>(kFunction)
                      : Rounded<kFunction>(flags);
  }
}

// Calls `choose` with the type's format.
template <typename Choose>
Compute ForFormat(Type type, Choose choose) {
  if (IsHalf(type)) return choose(F16());
  if (IsBfloat(type)) return choose(Bf16());
  return type == Type::kF32 ? choose(F32()) : choose(F64());
}

// The 16-bit formats round only to nearest. Says whether .rn was written.
bool TakeHalfModifiers(Draft& draft, Type type, bool fused) {
  draft.Require(draft.family() != "mad", "it has no 16-bit floating form");
  if (IsBfloat(type)) draft.Needs(fused ? 80 : 90, fused ? 70 : 78);
  if (fused && draft.TakeFlag("relu", kRelu)) {
    draft.Needs(80, 70);
  } else if (IsHalf(type)) {
    draft.TakeFlag("sat", kSaturate);
  }
  if (fused && draft.opcode().Take("oob")) draft.Unimplemented(".oob");
  if (fused && IsBfloat(type) && draft.opcode().TakeOneOf({"rz", "rm", "rp"})) {
    draft.Unimplemented("directed rounding of .bf16 sums");
  }
  return draft.opcode().Take("rn");
}

}  // namespace

void DecodeFloatArithmetic(Draft& draft) {
  const std::string_view family = draft.family();
  const bool fused = family == "fma" || family == "mad";
  const Type type = TakeFloatType(draft);
  TakeFlush(draft, type);
  if (type == Type::kF32) draft.TakeFlag("sat", kSaturate);
  const bool rounds = IsHalf(type) || IsBfloat(type)
                          ? TakeHalfModifiers(draft, type, fused)
                          : TakeRounding(draft);
  draft.Require(rounds || !fused, "it needs a rounding, such as .rn");
  const uint32_t flags = draft.flags();
  const Compute compute = ForFormat(type, [&]<typename F>(F) {
    return fused             ? FloatLoop<F, FusedSum<F>>(flags)
           : family == "add" ? FloatLoop<F, FloatSum<F>>(flags)
           : family == "sub" ? FloatLoop<F, FloatDifference<F>>(flags)
                             : FloatLoop<F, FloatProduct<F>>(flags);
  });
  draft.Computes(compute, type, {type, type});
  if (fused) draft.AddSource(type);
}

void DecodeRoundedFunction(Draft& draft) {
  if (draft.opcode().Has("approx") || draft.opcode().Has("full")) {
    return DecodeApproximation(draft);
  }
  const std::string_view family = draft.family();
  const Type type = draft.TakeType({Type::kF32, Type::kF64});
  if (type == Type::kF32 || family == "rcp") draft.TakeFlag("ftz", kFlush);
  draft.Require(TakeRounding(draft), "it needs .approx or a rounding");
  const auto choose = [&]<typename F>(F) {
    return family == "div"   ? Rounded<FloatQuotient<F>>(draft.flags())
           : family == "rcp" ? Rounded<Reciprocal<F>>(draft.flags())
                             : Rounded<SquareRoot<F>>(draft.flags());
  };
  draft.Computes(type == Type::kF32 ? choose(F32()) : choose(F64()), type,
                 {type});
  if (family == "div") draft.AddSource(type);
}

void DecodeFloatSign(Draft& draft) {
  const bool negates = draft.family() == "neg";
  const Type type = TakeFloatType(draft);
  TakeFlush(draft, type);
  if (IsHalf(type)) draft.Needs(53, negates ? 60 : 65);
  if (IsBfloat(type)) draft.Needs(80, 70);
  const Compute compute = ForFormat(type, [&]<typename F>(F) {
    return negates ? FloatLoop<F, FloatNegative<F>>(draft.flags())
                   : FloatLoop<F, FloatMagnitude<F>>(draft.flags());
  });
  draft.Computes(compute, type, {type});
}

void DecodeFloatExtreme(Draft& draft) {
  const Type type = TakeFloatType(draft);
  TakeFlush(draft, type);
  if (draft.family() == "max") draft.SetFlags(kTakesGreater);
  if (IsHalf(type) || IsBfloat(type)) draft.Needs(80, 70);
  if (type != Type::kF64) {
    if (draft.TakeFlag("NaN", kPropagatesNan)) draft.Needs(80, 70);
    if (draft.TakeFlag("xorsign", kXorsSigns)) {
      draft.TakeOneOf({"abs"});
      draft.Needs(86, 72);
    }
  }
  const Compute compute = ForFormat(type, [&]<typename F>(F) {
    return FloatLoop<F, FloatExtreme<F>>(draft.flags());
  });
  draft.Computes(compute, type, {type, type});
}

void DecodeCopySign(Draft& draft) {
  const Type type = draft.TakeType({Type::kF32, Type::kF64});
  draft.Computes(type == Type::kF32 ? Vectorised<CopySign<F32>>()
                                    : Vectorised<CopySign<F64>>(),
                 type, {type, type});
}

}  // namespace sluice::sim::ptx::arithmetic
