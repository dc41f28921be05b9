// Conversions among the integers, .f16, .bf16, .f32 and .f64.
//
// One function converts between any two, which it reads from the flags. The
// pairs that kernels use most have loops of their own.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/float_types.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/gpu/sim/ptx/arithmetic/rounding.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

constexpr uint32_t kToWhole = kFirstFree;  // The rounding is to an integer.
constexpr int kToShift = 16;               // The flags hold both types.
constexpr int kFromShift = 24;

Type ToType(Mode mode) {
  return static_cast<Type>(mode.flags >> kToShift & 0xff);
}
Type FromType(Mode mode) { return static_cast<Type>(mode.flags >> kFromShift); }

bool IsSigned(Type type) { return KindOf(type) == TypeKind::kSigned; }

__int128_t LeastOf(Type type) {
  return IsSigned(type) ? -(__int128_t{1} << (8 * BytesOf(type) - 1)) : 0;
}
__int128_t GreatestOf(Type type) {
  return LeastOf(type) + (__int128_t{1} << (8 * BytesOf(type))) - 1;
}

// The integer of that type whose low bits these are.
__int128_t IntegerOf(Type type, uint64_t bits) {
  const __int128_t least = LeastOf(type);
  return ((bits - least) & (GreatestOf(type) - least)) + least;
}

Encoding EncodingOf(Type type) {
  return type == Type::kF16    ? Encoding{5, 10}
         : type == Type::kBf16 ? Encoding{8, 7}
         : type == Type::kF32  ? Encoding{8, 23}
                               : Encoding{11, 52};
}

// Here .ftz concerns only .f32.
uint64_t FinishedAs(Mode mode, Type type, uint64_t bits) {
  const auto word = static_cast<uint32_t>(bits);
  if (type == Type::kF32) return Finished<F32>(mode, word);
  mode.flags &= ~kFlush;
  return type == Type::kF16    ? Finished<F16>(mode, word)
         : type == Type::kBf16 ? Finished<Bf16>(mode, word)
                               : Finished<F64>(mode, bits);
}

uint64_t ConvertInteger(Mode mode, uint64_t bits) {
  const Type to = ToType(mode);
  const __int128_t value = IntegerOf(FromType(mode), bits);
  if (IsInteger(to)) {
    return static_cast<uint64_t>(
        std::clamp(value, LeastOf(to), GreatestOf(to)));
  }
  return FinishedAs(
      mode, to,
      Encode(EncodingOf(to), RoundingOf(mode.flags), value < 0,
             static_cast<uint64_t>(value < 0 ? -value : value), 0));
}

uint64_t ConvertFloat(Mode mode, uint64_t bits) {
  const Type to = ToType(mode);
  const Type from = FromType(mode);
  const Rounding rounding = RoundingOf(mode.flags);
  const auto word = static_cast<uint32_t>(bits);
  double value = from == Type::kF16    ? F16::Widen(word)
                 : from == Type::kBf16 ? Bf16::Widen(word)
                 : from == Type::kF32  ? ValueOf<F32>(mode, word)
                                       : F64::Widen(bits);
  if (mode.Has(kToWhole)) value = RoundToInteger(rounding, value);
  if (to == Type::kF64) return FinishedAs(mode, to, F64::Narrow(value));
  if (!IsInteger(to)) {
    return FinishedAs(mode, to, Encode(EncodingOf(to), rounding, value));
  }
  if (std::isnan(value)) {
    // A NaN gives zero, or just the top bit if either type has 64 bits.
    if (from != Type::kF64 && BytesOf(to) != 8) return 0;
    return static_cast<uint64_t>(
        IntegerOf(to, uint64_t{1} << (8 * BytesOf(to) - 1)));
  }
  const __int128_t whole =
      std::abs(value) < 0x1p63
          ? static_cast<int64_t>(value)
          : static_cast<__int128_t>(std::clamp(value, -0x1p64, 0x1p64));
  return static_cast<uint64_t>(std::clamp(whole, LeastOf(to), GreatestOf(to)));
}

template <typename To, typename From>
To ConvertAny(Mode mode, From a) {
  return static_cast<To>(IsInteger(FromType(mode)) ? ConvertInteger(mode, a)
                                                   : ConvertFloat(mode, a));
}

template <typename To, typename From>
To Cast(Mode, From a) {
  return static_cast<To>(a);
}

// Calls `choose` with a zero of the C++ type for any integer.
template <typename Choose>
Compute ForAnyInteger(Type type, Choose choose) {
  if (type == Type::kU8) return choose(uint8_t{});
  if (type == Type::kS8) return choose(int8_t{});
  return ForInteger(type, choose);
}

// Only the narrower type matters: it says which bits are kept, and how they are
// extended. The exception is a signed byte that becomes a .u16.
Compute IntegerCast(Type to, Type from) {
  if (to == Type::kU16 && from == Type::kS8) {
    return Scalar<Cast<uint16_t, int8_t>>();
  }
  if (BytesOf(from) == 8) {
    return ForAnyInteger(
        to, []<typename T>(T) { return Vectorised<Cast<T, uint64_t>>(); });
  }
  if (BytesOf(to) == 8) {
    return ForAnyInteger(
        from, []<typename T>(T) { return Vectorised<Cast<uint64_t, T>>(); });
  }
  return ForAnyInteger(
      BytesOf(to) <= BytesOf(from) ? to : from,
      []<typename T>(T) { return Vectorised<Cast<T, uint32_t>>(); });
}

template <typename To, typename From>
BitsOf<To> CastFloat(Mode mode, BitsOf<From> a) {
  return ResultOf<To>(mode, static_cast<typename To::Value>(From::Widen(a)));
}

uint32_t WholeFloat(Mode mode, uint32_t a) {
  return ResultOf<F32>(
      mode, RoundToInteger(RoundingOf(mode.flags), ValueOf<F32>(mode, a)));
}

int32_t FloatToInt32(Mode mode, uint32_t a) {
  const float whole =
      RoundToInteger(RoundingOf(mode.flags), ValueOf<F32>(mode, a));
  const float within = std::abs(whole) < 0x1p31F ? whole : 0;
  return static_cast<int32_t>(within) | (whole >= 0x1p31F ? INT32_MAX : 0) |
         (whole <= -0x1p31F ? INT32_MIN : 0);
}

// Null unless the conversion is a common one.
Compute CommonConversion(Mode mode, Type to, Type from) {
  using enum Type;
  if (IsInteger(to) && IsInteger(from)) {
    return mode.Has(kSaturate) ? nullptr : IntegerCast(to, from);
  }
  if (from == kF32 && to == kS32) return Vectorised<FloatToInt32>();
  if (from == kF32 && to == kF32) {
    return mode.Has(kToWhole) ? Vectorised<WholeFloat>()
                              : Vectorised<CastFloat<F32, F32>>();
  }
  if (to == kF32 && from == kF16) return Vectorised<CastFloat<F32, F16>>();
  if (to == kF32 && from == kBf16) return Vectorised<CastFloat<F32, Bf16>>();
  if (mode.Has(kRoundingBits | kFlush | kSaturate)) return nullptr;
  if (to == kF32 && from == kF64) return Vectorised<CastFloat<F32, F64>>();
  if (from == kF32 && to == kF64) return Vectorised<CastFloat<F64, F32>>();
  if (from == kF32 && to == kF16) return Vectorised<CastFloat<F16, F32>>();
  if (from == kF32 && to == kBf16) return Vectorised<CastFloat<Bf16, F32>>();
  if (!IsInteger(from) || BytesOf(to) < 4) return nullptr;
  return ForAnyInteger(from, [&]<typename T>(T) {
    return to == kF32 ? Vectorised<Cast<float, T>>()
                      : Scalar<Cast<double, T>>();
  });
}

void TakeConversionModifiers(Draft& draft, Type to, Type from) {
  using enum Type;
  if (to == kF32 || from == kF32) draft.TakeFlag("ftz", kFlush);
  if (IsInteger(to) && IsInteger(from)) {
    if (LeastOf(from) < LeastOf(to) || GreatestOf(from) > GreatestOf(to)) {
      draft.TakeFlag("sat", kSaturate);
    }
    return;
  }
  if (to != kBf16 && from != kBf16) draft.TakeFlag("sat", kSaturate);
  if (IsInteger(to) || to == from) {
    const std::optional<int> whole =
        draft.opcode().TakeOneOf({"rni", "rzi", "rmi", "rpi"});
    if (whole) draft.SetFlags(kToWhole | *whole);
    draft.Require(whole || to == from, "it needs a rounding, such as .rzi");
  } else if (IsInteger(from) || BytesOf(to) < BytesOf(from)) {
    draft.Require(TakeRounding(draft), "it needs a rounding, such as .rn");
  } else if (from == kBf16 || to == kBf16) {
    TakeRounding(draft);
  }
}

void NoteBfloatNeeds(Draft& draft, Type to, Type from) {
  const Mode mode = {draft.flags()};
  if (to == Type::kBf16 && from == Type::kF32) {
    draft.Needs(80, 70);
  } else if (to == Type::kF32 && from == Type::kBf16 && !mode.Has(kFlush)) {
    draft.Needs(80, 71);
  } else if (to == Type::kBf16 || from == Type::kBf16) {
    draft.Needs(90, 78);
  }
}

}  // namespace

void DecodeConversion(Draft& draft) {
  using enum Type;
  if (draft.opcode().Take("pack")) return DecodePackingConversion(draft);
  const Types types = {kU8,   kU16,   kU32,    kU64,    kS8,    kS16,
                       kS32,  kS64,   kF16,    kBf16,   kF32,   kF64,
                       kTf32, kF16x2, kBf16x2, kE4m3x2, kE5m2x2};
  const Type to = draft.TakeType(types);
  const Type from = draft.TakeType(types);
  const Types narrow = {kTf32, kF16x2, kBf16x2, kE4m3x2, kE5m2x2};
  if (IsOneOf(to, narrow) || IsOneOf(from, narrow) ||
      draft.opcode().Has("relu") || draft.opcode().Has("satfinite")) {
    return DecodeNarrowConversion(draft, to, from);
  }
  TakeConversionModifiers(draft, to, from);
  NoteBfloatNeeds(draft, to, from);
  draft.SetFlags(static_cast<uint32_t>(to) << kToShift |
                 static_cast<uint32_t>(from) << kFromShift);
  if (to != kBf16 && from != kBf16) draft.AllowWiderRegisters();
  draft.AddResult(to);
  draft.AddSource(from);

  if (const Compute common = CommonConversion({draft.flags()}, to, from)) {
    draft.Computes(common);
  } else if (BytesOf(to) == 8) {
    draft.Computes(BytesOf(from) == 8
                       ? Scalar<ConvertAny<uint64_t, uint64_t>>()
                       : Scalar<ConvertAny<uint64_t, uint32_t>>());
  } else {
    draft.Computes(BytesOf(from) == 8
                       ? Scalar<ConvertAny<uint32_t, uint64_t>>()
                       : Scalar<ConvertAny<uint32_t, uint32_t>>());
  }
}

}  // namespace sluice::sim::ptx::arithmetic
