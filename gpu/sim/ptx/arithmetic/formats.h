// The floating-point formats, and the modifiers that their instructions share.
//
// Values travel as their bits, so that the host never changes a NaN. Nothing
// here branches, so loops over it vectorise.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_FORMATS_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_FORMATS_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"
#include "sluice/runtime/numerics/narrow_float.h"

namespace sluice::sim::ptx::arithmetic {

enum FloatFlag : uint32_t {
  kRoundingBits = 3,    // They hold a Rounding.
  kFlush = 1 << 2,      // .ftz
  kSaturate = 1 << 3,   // .sat
  kRelu = 1 << 4,       // .relu
  kFinite = 1 << 5,     // .satfinite
  kPacked = 1 << 6,     // A register holds two values.
  kFirstFree = 1 << 7,  // This and those above are each family's own.
};

template <typename BitsType, typename ValueType, int kExponent, int kMantissa>
struct Format {
  using Bits = BitsType;
  using Value = ValueType;  // The host's type that holds every value.

  static constexpr int kMantissaBits = kMantissa;
  static constexpr Bits kSign = Bits{1} << (kExponent + kMantissa);
  static constexpr Bits kLeastNormal = Bits{1} << kMantissa;
  static constexpr Bits kInfinity = kSign - kLeastNormal;
  static constexpr Bits kOne = kSign / 2 - kLeastNormal;
  static constexpr Bits kNan = kSign - 1;  // The canonical one.

  // Signed comparisons are the ones that vectors have.
  static std::make_signed_t<Bits> MagnitudeOf(Bits bits) {
    return static_cast<std::make_signed_t<Bits>>(bits & (kSign - 1));
  }
  static bool IsNan(Bits bits) {
    return MagnitudeOf(bits) > MagnitudeOf(kInfinity);
  }
};

// Widen is exact, and Narrow rounds to nearest even.
template <typename Helper, int kExponent, int kMantissa>
struct HalfFormat : Format<uint32_t, float, kExponent, kMantissa> {
  static float Widen(uint32_t bits) {
    return Helper::Widen(static_cast<uint16_t>(bits));
  }
  static uint32_t Narrow(float value) { return Helper::Narrow(value); }
};

template <typename Bits, typename Value, int kExponent, int kMantissa>
struct HostFormat : Format<Bits, Value, kExponent, kMantissa> {
  static Value Widen(Bits bits) { return std::bit_cast<Value>(bits); }
  static Bits Narrow(Value value) { return std::bit_cast<Bits>(value); }
};

using F16 = HalfFormat<internal::numerics::Float16, 5, 10>;
using Bf16 = HalfFormat<internal::numerics::Bfloat16, 8, 7>;
using F32 = HostFormat<uint32_t, float, 8, 23>;
using F64 = HostFormat<uint64_t, double, 11, 52>;

template <typename F>
using BitsOf = typename F::Bits;

// Under .ftz, a subnormal number becomes a zero of its sign.
template <typename F>
BitsOf<F> Flushed(Mode mode, BitsOf<F> bits) {
  const BitsOf<F> least = F::kLeastNormal & mode.Mask<BitsOf<F>>(kFlush);
  return F::MagnitudeOf(bits) < F::MagnitudeOf(least) ? bits & F::kSign : bits;
}

// The value of a source.
template <typename F>
typename F::Value ValueOf(Mode mode, BitsOf<F> bits) {
  return F::Widen(Flushed<F>(mode, bits));
}

// Applies .ftz, .relu and .sat to a result. Only .f64 keeps a NaN's payload.
template <typename F>
BitsOf<F> Finished(Mode mode, BitsOf<F> bits) {
  using Bits = BitsOf<F>;
  const bool is_nan = F::IsNan(bits);
  const Bits saturates = mode.Mask<Bits>(kSaturate);
  const Bits nan = (std::is_same_v<F, F64> ? bits : F::kNan) & ~saturates;
  const Bits greatest = F::kOne | (F::kNan & ~saturates);
  const Bits refused_sign = F::kSign & mode.Mask<Bits>(kSaturate | kRelu);
  bits = Flushed<F>(mode, bits);
  bits = (bits & refused_sign) != 0 ? 0 : bits;
  bits = F::MagnitudeOf(bits) > F::MagnitudeOf(greatest) ? greatest : bits;
  return is_nan ? nan : bits;
}

template <typename F>
BitsOf<F> ResultOf(Mode mode, typename F::Value value) {
  return Finished<F>(mode, F::Narrow(value));
}

// Applies a function of 16-bit values to both halves of its sources. Without
// kPacked, only the lower result is kept.
template <auto kFunction, typename... Words>
uint32_t OnHalves(Mode mode, Words... words) {
  return kFunction(mode, (words & 0xffff)...) |
         (kFunction(mode, (words >> 16)...) << 16 & mode.Mask(kPacked));
}

template <auto kFunction, typename... Words>
constexpr auto HalvesOf(uint32_t (*)(Mode, Words...)) {
  return OnHalves<kFunction, Words...>;
}

template <auto kFunction>
inline constexpr auto kOnHalves = HalvesOf<kFunction>(kFunction);

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_FORMATS_H_
