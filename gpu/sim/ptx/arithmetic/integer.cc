// Integer arithmetic.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/integers.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

enum IntegerFlag : uint32_t {
  kIntegerRelu = 1,
  kIntegerSaturate = 2,
  kUpperPart = 4,
  kFirstSigned = 8,
  kSecondSigned = 16,
};

template <typename T>
T Plus(Mode, T a, T b) {
  return static_cast<T>(Wrapping(a) + Wrapping(b));
}

template <typename T>
T Minus(Mode, T a, T b) {
  return static_cast<T>(Wrapping(a) - Wrapping(b));
}

int32_t SaturatedPlus(Mode, int32_t a, int32_t b) {
  return ClampToInt32(int64_t{a} + b);
}

int32_t SaturatedMinus(Mode, int32_t a, int32_t b) {
  return ClampToInt32(int64_t{a} - b);
}

template <typename T>
T TimesLow(Mode, T a, T b) {
  return static_cast<T>(Wrapping(a) * Wrapping(b));
}

template <typename T>
T TimesHigh(Mode, T a, T b) {
  return HighProduct(a, b);
}

template <typename T>
Doubled<T> TimesWide(Mode, T a, T b) {
  return Doubled<T>{a} * b;
}

template <auto kTimes, typename T, typename Sum = T>
Sum TimesPlus(Mode mode, T a, T b, Sum c) {
  return Plus<Sum>(mode, kTimes(mode, a, b), c);
}

int32_t SaturatedTimesPlus(Mode mode, int32_t a, int32_t b, int32_t c) {
  return SaturatedPlus(mode, HighProduct(a, b), c);
}

// A field of a word, extended as its sign says.
int64_t FieldOf(uint32_t word, int start, int width, bool is_signed) {
  const uint32_t top = word << (32 - start - width);
  return is_signed ? int64_t{static_cast<int32_t>(top) >> (32 - width)}
                   : int64_t{top >> (32 - width)};
}

int32_t Times24(Mode mode, uint32_t a, uint32_t b) {
  const bool is_signed = mode.Has(kFirstSigned);
  const int64_t product =
      FieldOf(a, 0, 24, is_signed) * FieldOf(b, 0, 24, is_signed);
  return static_cast<int32_t>(mode.Has(kUpperPart) ? product >> 16 : product);
}

int32_t Times24Plus(Mode mode, uint32_t a, uint32_t b, int32_t c) {
  const int32_t product = Times24(mode, a, b);
  return mode.Has(kIntegerSaturate) ? SaturatedPlus(mode, product, c)
                                    : Plus(mode, product, c);
}

template <typename T>
T Negative(Mode mode, T a) {
  return Minus<T>(mode, 0, a);
}

template <typename T>
T Magnitude(Mode mode, T a) {
  return a < 0 ? Negative(mode, a) : a;
}

// PTX leaves the result of a division by zero open. Here it is all ones.
template <typename T>
T Quotient(Mode mode, T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Negative(mode, a);
  return a / b;
}

template <typename T>
T Remainder(Mode, T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0;
  return a % b;
}

template <typename T, bool kGreater>
T Extreme(Mode mode, T a, T b) {
  const T extreme = (kGreater ? a > b : a < b) ? a : b;
  if constexpr (std::is_signed_v<T> && sizeof(T) < 8) {
    return extreme & ~(extreme >> (kWidth<T> - 1) & mode.Mask(kIntegerRelu));
  }
  return extreme;
}

template <typename T>
T Distance(Mode mode, T a, T b, T c) {
  return Plus(mode, c, a < b ? Minus(mode, b, a) : Minus(mode, a, b));
}

template <typename T, auto kFunction>
uint32_t OnBothShorts(Mode mode, uint32_t a, uint32_t b) {
  const auto half = [&](int shift) -> uint32_t {
    return static_cast<uint16_t>(kFunction(mode, static_cast<T>(a >> shift),
                                           static_cast<T>(b >> shift)));
  };
  return half(0) | half(16) << 16;
}

// The elements of `a` times as many bytes of `b`.
template <int kCount>
uint32_t DotProduct(Mode mode, uint32_t a, uint32_t b, uint32_t c) {
  constexpr int kBits = 32 / kCount;
  if (mode.Has(kUpperPart)) b >>= 16;
  for (int i = 0; i < kCount; ++i) {
    c += static_cast<uint32_t>(
        FieldOf(a, i * kBits, kBits, mode.Has(kFirstSigned)) *
        FieldOf(b, i * 8, 8, mode.Has(kSecondSigned)));
  }
  return c;
}

template <typename T>
Compute WideProduct(bool adds) {
  return adds ? Vectorised<TimesPlus<TimesWide<T>, T, Doubled<T>>>()
              : Vectorised<TimesWide<T>>();
}

void DecodeWideProduct(Draft& draft, bool adds) {
  using enum Type;
  const Type type = draft.TakeType({kU16, kU32, kS16, kS32});
  const auto computes = [&](Compute compute, Type wide) {
    draft.Computes(compute, wide, {type, type});
    if (adds) draft.AddSource(wide);
  };
  if (type == kU16) computes(WideProduct<uint16_t>(adds), kU32);
  if (type == kS16) computes(WideProduct<int16_t>(adds), kS32);
  if (type == kU32) computes(WideProduct<uint32_t>(adds), kU64);
  if (type == kS32) computes(WideProduct<int32_t>(adds), kS64);
}

template <bool kGreater>
Compute ExtremeFor(Type type) {
  if (type == Type::kU16x2) {
    return Scalar<OnBothShorts<uint16_t, Extreme<uint16_t, kGreater>>>();
  }
  if (type == Type::kS16x2) {
    return Scalar<OnBothShorts<int16_t, Extreme<int16_t, kGreater>>>();
  }
  return ForInteger(
      type, []<typename T>(T) { return Vectorised<Extreme<T, kGreater>>(); });
}

}  // namespace

void DecodeIntegerSum(Draft& draft) {
  using enum Type;
  if (draft.opcode().Has("cc")) return DecodeCarry(draft);
  const bool adds = draft.family() == "add";
  const Type type =
      adds
          ? draft.TakeType({kU16, kU32, kU64, kS16, kS32, kS64, kU16x2, kS16x2})
          : TakeIntegerType(draft);
  Compute compute = ForWidth(type, [&]<typename T>(T) {
    return adds ? Vectorised<Plus<T>>() : Vectorised<Minus<T>>();
  });
  if (!IsInteger(type)) {
    draft.Needs(90, 80);
    compute = Scalar<OnBothShorts<uint16_t, Plus<uint16_t>>>();
  } else if (type == kS32 && draft.opcode().Take("sat")) {
    compute = adds ? Scalar<SaturatedPlus>() : Scalar<SaturatedMinus>();
  }
  draft.Computes(compute, type, {type, type});
}

void DecodeIntegerProduct(Draft& draft) {
  const bool adds = draft.family() == "mad";
  if (adds && draft.opcode().Has("cc")) return DecodeCarry(draft);
  const int part = draft.TakeOneOf({"lo", "hi", "wide"});
  if (part == 2) return DecodeWideProduct(draft, adds);
  const Type type = TakeIntegerType(draft);
  Compute compute = nullptr;
  if (part == 0) {
    compute = ForWidth(type, [&]<typename T>(T) {
      return adds ? Vectorised<TimesPlus<TimesLow<T>, T>>()
                  : Vectorised<TimesLow<T>>();
    });
  } else if (adds && type == Type::kS32 && draft.opcode().Take("sat")) {
    compute = Scalar<SaturatedTimesPlus>();
  } else {
    compute = ForInteger(type, [&]<typename T>(T) {
      return adds ? Scalar<TimesPlus<TimesHigh<T>, T>>()
                  : Vectorised<TimesHigh<T>>();
    });
  }
  draft.Computes(compute, type, {type, type});
  if (adds) draft.AddSource(type);
}

void DecodeProduct24(Draft& draft) {
  const bool upper = draft.TakeOneOf({"lo", "hi"}) == 1;
  const Type type = draft.TakeType({Type::kU32, Type::kS32});
  if (upper) draft.SetFlags(kUpperPart);
  if (type == Type::kS32) draft.SetFlags(kFirstSigned);
  if (draft.family() == "mul24") {
    return draft.Computes(Scalar<Times24>(), type, {type, type});
  }
  if (upper && type == Type::kS32) draft.TakeFlag("sat", kIntegerSaturate);
  draft.Computes(Scalar<Times24Plus>(), type, {type, type, type});
}

void DecodeIntegerQuotient(Draft& draft) {
  const Type type = TakeIntegerType(draft);
  const Compute compute = ForInteger(type, [&]<typename T>(T) {
    return draft.family() == "div" ? Scalar<Quotient<T>>()
                                   : Scalar<Remainder<T>>();
  });
  draft.Computes(compute, type, {type, type});
}

void DecodeIntegerSign(Draft& draft) {
  const Type type = draft.TakeType({Type::kS16, Type::kS32, Type::kS64});
  const Compute compute = ForWidth(type, [&]<typename T>(T) {
    using Signed = std::make_signed_t<T>;
    return draft.family() == "neg" ? Vectorised<Negative<Signed>>()
                                   : Vectorised<Magnitude<Signed>>();
  });
  draft.Computes(compute, type, {type});
}

void DecodeIntegerExtreme(Draft& draft) {
  using enum Type;
  const Type type =
      draft.TakeType({kU16, kU32, kU64, kS16, kS32, kS64, kU16x2, kS16x2});
  const bool relu =
      IsOneOf(type, {kS32, kS16x2}) && draft.TakeFlag("relu", kIntegerRelu);
  if (relu || !IsInteger(type)) draft.Needs(90, 80);
  draft.Computes(draft.family() == "max" ? ExtremeFor<true>(type)
                                         : ExtremeFor<false>(type),
                 type, {type, type});
}

void DecodeDistance(Draft& draft) {
  const Type type = TakeIntegerType(draft);
  draft.Computes(
      ForInteger(type, []<typename T>(T) { return Scalar<Distance<T>>(); }),
      type, {type, type, type});
}

void DecodeDotProduct(Draft& draft) {
  using enum Type;
  const bool four = draft.family() == "dp4a";
  if (!four && draft.TakeOneOf({"lo", "hi"}) == 1) draft.SetFlags(kUpperPart);
  const Type a = draft.TakeType({kU32, kS32});
  const Type b = draft.TakeType({kU32, kS32});
  if (a == kS32) draft.SetFlags(kFirstSigned);
  if (b == kS32) draft.SetFlags(kSecondSigned);
  const Type sum = a == kU32 && b == kU32 ? kU32 : kS32;
  draft.Needs(61, 50);
  draft.Computes(four ? Scalar<DotProduct<4>>() : Scalar<DotProduct<2>>(), sum,
                 {a, b, sum});
}

}  // namespace sluice::sim::ptx::arithmetic
