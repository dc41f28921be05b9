// The instructions marked .approx or .full.
//
// The manual bounds their errors and promises no more, so a kernel must not
// rely on any one result. Each is worked out in double precision and then moved
// within its bound, by an amount that only the seed and the sources decide.
// Zeros, infinities and the manual's special cases stay exact, and no result
// leaves its function's range.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string_view>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/draft.h"
#include "sluice/gpu/sim/ptx/arithmetic/families.h"
#include "sluice/gpu/sim/ptx/arithmetic/float_types.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {
namespace {

uint32_t Scramble(uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x9e3779b1;
  bits = (bits ^ bits >> 15) * 0x85ebca6b;
  return bits ^ bits >> 16;
}

// A number from -1 to 1.
double Noise(Mode mode, uint32_t key) {
  return static_cast<int32_t>(Scramble(key ^ mode.seed)) * 0x1p-31;
}

// The spacing of floats at a value. Just above a power of two it is that of the
// floats below, so that the bound holds however units are counted.
double LastPlace(double value) {
  const double power =
      F64::Widen(F64::Narrow(value * (1 - 0x1p-21)) & F64::kInfinity);
  return std::max(power * 0x1p-23, 0x1p-149);
}

// A value of the format within `bound` of `exact`, or else the nearest.
template <typename F>
uint32_t Stray(Mode mode, uint32_t key, double exact, double bound) {
  // The margin covers the error in `exact` itself.
  bound *= 0.999;
  const uint32_t nearest = F::Narrow(static_cast<float>(exact));
  const uint32_t moved =
      F::Narrow(static_cast<float>(exact + Noise(mode, key) * bound));
  const auto slack =
      static_cast<float>(std::abs(F::Widen(moved) - exact) < bound ? 1.0 : 0.0);
  const int32_t magnitude = F::MagnitudeOf(nearest);
  const bool moves = (slack != 0) & (magnitude != 0) &
                     (magnitude < F::MagnitudeOf(F::kInfinity));
  return Finished<F>({mode.flags & kFlush}, moves ? moved : nearest);
}

// The same for a function that lies between -1 and 1.
template <typename F>
uint32_t StrayWithinOne(Mode mode, uint32_t key, double exact, double bound) {
  const uint32_t bits = Stray<F>(mode, key, exact, bound);
  return std::abs(F::Widen(bits)) > 1 ? (bits & F::kSign) | F::kOne : bits;
}

uint32_t FullQuotient(Mode mode, uint32_t a, uint32_t b) {
  const double exact = double{ValueOf<F32>(mode, a)} / ValueOf<F32>(mode, b);
  return Stray<F32>(mode, a ^ Scramble(b), exact, 2 * LastPlace(exact));
}

// It multiplies by the reciprocal, which for a huge divisor is zero.
uint32_t FastQuotient(Mode mode, uint32_t a, uint32_t b) {
  const uint32_t infinity = (b & F32::kSign) | F32::kInfinity;
  return FullQuotient(mode, a,
                      std::abs(F32::Widen(b)) > 0x1p126F ? infinity : b);
}

uint32_t FastReciprocal(Mode mode, uint32_t a) {
  const double exact = 1.0 / ValueOf<F32>(mode, a);
  return Stray<F32>(mode, a, exact, LastPlace(exact));
}

uint32_t FastRoot(Mode mode, uint32_t a) {
  const double exact = std::sqrt(double{ValueOf<F32>(mode, a)});
  return Stray<F32>(mode, a, exact, exact * 0x1p-23);
}

uint32_t FastReciprocalRoot(Mode mode, uint32_t a) {
  constexpr double kBound = 1.0717 * 0x1p-23;  // 2^-22.9
  const double exact = 1 / std::sqrt(double{ValueOf<F32>(mode, a)});
  return Stray<F32>(mode, a, exact, exact * kBound);
}

template <bool kCosine>
uint32_t FastSine(Mode mode, uint32_t a) {
  constexpr double kNearBound = 1.4142 * 0x1p-21;  // 2^-20.5
  constexpr double kFarBound = 1.2311 * 0x1p-15;   // 2^-14.7
  const double x = ValueOf<F32>(mode, a);
  const double turns = std::abs(x) / (2 * std::numbers::pi);
  // Nothing is promised beyond 50 turns, and there the error grows with them.
  const double bound =
      turns <= 1 ? kNearBound : kFarBound * std::clamp(turns / 50, 1.0, 3e4);
  return StrayWithinOne<F32>(mode, a, kCosine ? std::cos(x) : std::sin(x),
                             x == 0 ? 0 : bound);
}

uint32_t FastLogarithm(Mode mode, uint32_t a) {
  const double exact = std::log2(double{ValueOf<F32>(mode, a)});
  return Stray<F32>(mode, a, exact, std::max(std::abs(exact), 1.0) * 0x1p-22);
}

// 2^x to 36 bits, as far as a float can tell. Unlike std::exp2 it vectorises.
double PowerOfTwo(double x) {
  // Adding this rounds to an integer, and leaves that in the low bits.
  constexpr double kAnchor = 0x1.8p52 + 1023;
  x = std::abs(x) > 200 ? std::copysign(200.0, x) : x;
  const double anchored = x + kAnchor;
  const double rest = (x - (anchored - kAnchor)) * std::numbers::ln2;
  const double square = rest * rest;
  const double even =
      1 +
      square * (0.5 + square * (1.0 / 24 +
                                square * (1.0 / 720 + square * (1.0 / 40320))));
  const double odd =
      1 + square * (1.0 / 6 +
                    square * (1.0 / 120 +
                              square * (1.0 / 5040 + square * (1.0 / 362880))));
  const double series = even + odd * rest;
  return series * F64::Widen(F64::Narrow(anchored) << F64::kMantissaBits);
}

template <typename F>
uint32_t FastPower(Mode mode, uint32_t a) {
  constexpr double kHalfBound = 1.0717 * 0x1p-10;  // 2^-9.9
  const float x = ValueOf<F>(mode, a);
  const double exact = PowerOfTwo(x);
  const double bound = std::is_same_v<F, F32>   ? 2 * LastPlace(exact)
                       : std::is_same_v<F, F16> ? exact * kHalfBound
                                                : exact * 0x1p-7;
  // The manual promises an exact result only for zero. But CUDA's own `tanh`
  // and `erf` for doubles scale by this instruction's powers of two, so those
  // stay.
  return Stray<F>(mode, a, exact,
                  double{x} == std::rint(double{x}) ? 0 : bound);
}

template <typename F>
uint32_t FastTanh(Mode mode, uint32_t a) {
  constexpr double kHalfBound = 1.009 * 0x1p-11;  // 2^-10.987
  const double x = F::Widen(a);
  const double growth = PowerOfTwo(x * (2 * std::numbers::log2e));
  const double exact = std::abs(x) < 0x1p-14 ? x : (growth - 1) / (growth + 1);
  const double bound = std::is_same_v<F, F32>   ? std::abs(exact) * 0x1p-11
                       : std::is_same_v<F, F16> ? kHalfBound
                                                : 0x1p-8;
  const bool special = (std::abs(x) < F::Widen(F::kLeastNormal)) |
                       (std::abs(x) > std::numeric_limits<float>::max());
  return StrayWithinOne<F>(mode, a, exact, special ? 0 : bound);
}

// These read and write only the upper word of a double. The manual gives them
// no bound, so the seed picks between the two nearest results.
template <bool kRoot>
uint64_t CoarseReciprocal(Mode mode, uint64_t a) {
  constexpr uint64_t kUpperWord = 0xffffffff00000000;
  const double x = ValueOf<F64>(mode, a & kUpperWord);
  const uint64_t exact = F64::Narrow(1 / (kRoot ? std::sqrt(x) : x));
  if (F64::IsNan(exact)) return F64::kNan & kUpperWord;
  const uint32_t noise = Scramble(static_cast<uint32_t>(a >> 32) ^ mode.seed);
  return Flushed<F64>(mode, (exact + noise) & kUpperWord);
}

// The manual gives no bound for this either, and CUDA's `rsqrt`, which is this
// instruction, is good to one unit in the last place.
double DoubleReciprocalRoot(Mode, double a) {
  return static_cast<double>(1 / std::sqrt(static_cast<long double>(a)));
}

void DecodeDoubleApproximation(Draft& draft) {
  const bool root = draft.family() == "rsqrt";
  const bool coarse = draft.TakeFlag("ftz", kFlush);
  draft.Require(root || (draft.family() == "rcp" && coarse),
                "it has no such approximation for .f64");
  draft.Computes(!coarse ? Scalar<DoubleReciprocalRoot>()
                 : root  ? Scalar<CoarseReciprocal<true>>()
                         : Scalar<CoarseReciprocal<false>>(),
                 Type::kF64, {Type::kF64});
}

void DecodeHalfApproximation(Draft& draft, Type type) {
  const bool power = draft.family() == "ex2";
  draft.Require(power || draft.family() == "tanh", "it has no 16-bit form");
  draft.Needs(75, 70);
  if (IsBfloat(type)) {
    draft.Needs(90, 78);
    draft.Require(!power || draft.TakeFlag("ftz", kFlush), "it needs .ftz");
  }
  const auto choose = [&]<typename F>(F) {
    return power ? Scalar<kOnHalves<FastPower<F>>>()
                 : Scalar<kOnHalves<FastTanh<F>>>();
  };
  draft.Computes(IsHalf(type) ? choose(F16()) : choose(Bf16()), type, {type});
}

}  // namespace

void DecodeApproximation(Draft& draft) {
  const std::string_view family = draft.family();
  const bool full = family == "div" && draft.opcode().Take("full");
  if (!full) draft.TakeOneOf({"approx"});
  const Type type = TakeFloatType(draft);
  if (type == Type::kF64) return DecodeDoubleApproximation(draft);
  if (type != Type::kF32) return DecodeHalfApproximation(draft, type);
  if (family == "tanh") {
    draft.Needs(75, 70);
    return draft.Computes(Vectorised<FastTanh<F32>>(), type, {type});
  }
  TakeFlush(draft, type);
  if (family == "div") {
    return draft.Computes(
        full ? Vectorised<FullQuotient>() : Vectorised<FastQuotient>(), type,
        {type, type});
  }
  draft.Computes(family == "ex2"     ? Vectorised<FastPower<F32>>()
                 : family == "rcp"   ? Vectorised<FastReciprocal>()
                 : family == "sqrt"  ? Vectorised<FastRoot>()
                 : family == "rsqrt" ? Vectorised<FastReciprocalRoot>()
                 : family == "lg2"   ? Scalar<FastLogarithm>()
                 : family == "sin"   ? Scalar<FastSine<false>>()
                                     : Scalar<FastSine<true>>(),
                 type, {type});
}

}  // namespace sluice::sim::ptx::arithmetic
