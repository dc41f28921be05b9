// The conversions that feed matrix products: to .tf32, to and from pairs of
// narrow floats, with .relu or .satfinite, and to packed integers.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/float_types.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/gpu/sim/ptx/arithmetic/rounding.h"
#include "sluice/runtime/numerics/narrow_float.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

enum NarrowingFlag : uint32_t {
  kTiesAway = kFirstFree,  // .rna
  kAsBfloat = kFirstFree << 1,
  kAsTf32 = kFirstFree << 2,
  kAsE4m3 = kFirstFree << 3,
  kAsE5m2 = kFirstFree << 4,
};

constexpr int kTf32Padding = 13;  // The low bits of a float that it lacks.

Encoding NarrowEncoding(Mode mode) {
  return mode.Has(kAsBfloat) ? Encoding{8, 7}
         : mode.Has(kAsTf32) ? Encoding{8, 10}
         : mode.Has(kAsE4m3) ? Encoding{4, 3, false}
         : mode.Has(kAsE5m2) ? Encoding{5, 2}
                             : Encoding{5, 10};
}

uint32_t NarrowOne(Mode mode, float value) {
  const Encoding encoding = NarrowEncoding(mode);
  // A double has room to step past a tie without reaching the next float.
  const double nudged = mode.Has(kTiesAway) ? value * (1 + 0x1p-40) : value;
  uint64_t bits = Encode(encoding, RoundingOf(mode.flags), nudged);
  if (std::isnan(value)) return static_cast<uint32_t>(bits);
  if (mode.Has(kRelu) && std::signbit(value)) return 0;
  if (mode.Has(kFinite) && (bits & ~encoding.sign()) == encoding.overflow()) {
    --bits;
  }
  return static_cast<uint32_t>(bits);
}

uint32_t NarrowToTf32(Mode mode, float a) {
  return NarrowOne(mode, a) << kTf32Padding;
}

// The first source goes to the upper part.
template <int kBits>
uint32_t NarrowTwo(Mode mode, float a, float b) {
  return NarrowOne(mode, a) << kBits | NarrowOne(mode, b);
}

template <typename F>
uint32_t NarrowTwoToNearest(Mode mode, float a, float b) {
  return ResultOf<F>(mode, a) << 16 | ResultOf<F>(mode, b);
}

uint32_t HalvesToBytes(Mode mode, uint32_t a) {
  return NarrowTwo<8>(mode, F16::Widen(a >> 16), F16::Widen(a));
}

template <typename Byte>
uint32_t BytesToHalves(Mode mode, uint32_t a) {
  return NarrowTwoToNearest<F16>(mode,
                                 Byte::Widen(static_cast<uint8_t>(a >> 8)),
                                 Byte::Widen(static_cast<uint8_t>(a)));
}

// The flags are twice the width of a field, plus one if it is signed.
uint32_t PackIntegers(Mode mode, int32_t a, int32_t b, uint32_t rest) {
  const uint32_t width = mode.flags / 2;
  const int32_t mask = (1 << width) - 1;
  const int32_t least = mode.Has(1) ? -(1 << (width - 1)) : 0;
  uint32_t result = rest;
  for (const int32_t value : {a, b}) {
    result = result << width | (std::clamp(value, least, least + mask) & mask);
  }
  return result;
}

uint32_t PackShorts(Mode mode, int32_t a, int32_t b) {
  return PackIntegers(mode, a, b, 0);
}

void DecodeToTf32(Draft& draft) {
  draft.SetFlags(kAsTf32);
  const bool finite = draft.TakeFlag("satfinite", kFinite);
  if (draft.TakeFlag("rna", kTiesAway)) {
    draft.Needs(80, finite ? 81 : 70);
  } else {
    draft.SetFlags(draft.TakeOneOf({"rn", "rz"}));
    draft.TakeFlag("relu", kRelu);
    draft.Needs(finite ? 100 : 90, finite ? 86 : 78);
  }
  draft.Computes(Scalar<NarrowToTf32>(), Type::kTf32, {Type::kF32});
}

void DecodeToHalves(Draft& draft, Type to) {
  using enum Type;
  draft.SetFlags(draft.TakeOneOf({"rn", "rz"}));
  if (draft.TakeFlag("relu", kRelu) || to != kF16) draft.Needs(80, 70);
  if (draft.TakeFlag("satfinite", kFinite)) draft.Needs(0, 81);
  if (IsBfloat(to)) draft.SetFlags(kAsBfloat);
  if (IsHalf(to)) draft.AllowWiderRegisters();
  if (!IsPair(to)) return draft.Computes(Scalar<NarrowOne>(), to, {kF32});
  draft.Computes(draft.flags() & (kRoundingBits | kFinite)
                     ? Scalar<NarrowTwo<16>>()
                 : IsHalf(to) ? Vectorised<NarrowTwoToNearest<F16>>()
                              : Vectorised<NarrowTwoToNearest<Bf16>>(),
                 to, {kF32, kF32});
}

void DecodeBytePair(Draft& draft, Type to, Type from) {
  using enum Type;
  draft.Needs(89, 78);
  draft.TakeOneOf({"rn"});
  draft.TakeFlag("relu", kRelu);
  if (to == kF16x2) {
    return draft.Computes(
        from == kE4m3x2
            ? Vectorised<BytesToHalves<internal::numerics::Float8E4M3Fn>>()
            : Vectorised<BytesToHalves<internal::numerics::Float8E5M2>>(),
        to, {from});
  }
  draft.TakeOneOf({"satfinite"});
  draft.SetFlags(kFinite);
  draft.SetFlags(to == kE4m3x2 ? kAsE4m3 : kAsE5m2);
  if (from == kF32) {
    draft.Computes(Scalar<NarrowTwo<8>>(), to, {from, from});
  } else {
    draft.Computes(Scalar<HalvesToBytes>(), to, {from});
  }
}

}  // namespace

void DecodeNarrowConversion(Draft& draft, Type to, Type from) {
  using enum Type;
  if (from == kF32 && to == kTf32) {
    DecodeToTf32(draft);
  } else if (from == kF32 && (IsHalf(to) || IsBfloat(to))) {
    DecodeToHalves(draft, to);
  } else if (IsOneOf(to, {kE4m3x2, kE5m2x2})
                 ? from == kF32 || from == kF16x2
                 : to == kF16x2 && IsOneOf(from, {kE4m3x2, kE5m2x2})) {
    DecodeBytePair(draft, to, from);
  } else {
    draft.Require(false, "there is no such conversion between those types");
  }
}

void DecodePackingConversion(Draft& draft) {
  using enum Type;
  draft.TakeOneOf({"sat"});
  draft.AllowWiderRegisters();
  const int field =
      draft.TakeOneOf({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  const int width = 2 << (field / 2);
  draft.SetFlags(2 * width + field % 2);
  draft.Needs(width < 8 ? 75 : 72, 65);
  draft.TakeType({kS32});
  if (width == 16) {
    return draft.Computes(Scalar<PackShorts>(), kU32, {kS32, kS32});
  }
  draft.TakeType({kB32});
  draft.Computes(Scalar<PackIntegers>(), kU32, {kS32, kS32, kB32});
}

}  // namespace sluice::sim::ptx::arithmetic
