#include "sluice/gpu/sim/ptx/arithmetic/rounding.h"

#include <algorithm>
#include <bit>
#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sluice::sim::ptx::arithmetic {

// The compiler assumes one direction, and would move arithmetic across a change
// of it. It cannot if it does not know which function is called.
void RunRounded(Compute compute, const Operands& operands) {
  const volatile Compute unknown = compute;
  const uint32_t direction = operands.flags & kRoundingBits;
#ifdef __x86_64__
  // fesetround would also set the x87 unit, which takes longer than the work.
  static constexpr unsigned kDirections[] = {
      _MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN, _MM_ROUND_UP};
  const unsigned before = _mm_getcsr();
  _mm_setcsr((before & ~_MM_ROUND_MASK) | kDirections[direction]);
  unknown(operands);
  _mm_setcsr(before);
#else
  static constexpr int kDirections[] = {FE_TONEAREST, FE_TOWARDZERO,
                                        FE_DOWNWARD, FE_UPWARD};
  const int before = std::fegetround();
  std::fesetround(kDirections[direction]);
  unknown(operands);
  std::fesetround(before);
#endif
}

uint64_t Encode(Encoding encoding, Rounding rounding, bool negative,
                uint64_t significand, int exponent) {
  const uint64_t sign = negative ? encoding.sign() : 0;
  if (significand == 0) return sign;
  const int zeros = std::countl_zero(significand);
  const int bias = (1 << (encoding.exponent_bits - 1)) - 1;
  const int biased = exponent + 63 - zeros + bias;

  // The upper word gets the bits that are kept, and the lower one the fraction
  // of a last place that is lost. A subnormal number keeps fewer.
  const int dropped = 63 - encoding.mantissa_bits + std::max(1 - biased, 0);
  const __uint128_t split =
      __uint128_t{significand << zeros} << 64 >> std::min(dropped, 66);
  const auto kept = static_cast<uint64_t>(split >> 64);
  const auto lost = static_cast<uint64_t>(split);

  constexpr uint64_t kHalf = uint64_t{1} << 63;
  const bool nearest = rounding == Rounding::kNearest;
  const bool away = rounding == (negative ? Rounding::kDown : Rounding::kUp);
  const bool grows = nearest ? lost > kHalf - (kept & 1) : away && lost != 0;

  // The leading bit, and any carry out of the mantissa, add to the exponent.
  const uint64_t magnitude = (static_cast<uint64_t>(std::max(biased - 1, 0))
                              << encoding.mantissa_bits) +
                             kept + grows;
  return sign |
         std::min(magnitude, encoding.overflow() - (nearest || away ? 0 : 1));
}

uint64_t Encode(Encoding encoding, Rounding rounding, double value) {
  if (std::isnan(value)) return encoding.nan();
  const bool negative = std::signbit(value);
  if (std::isinf(value)) {
    return (negative ? encoding.sign() : 0) | encoding.overflow();
  }
  const uint64_t bits = F64::Narrow(std::abs(value));
  const int biased = static_cast<int>(bits >> F64::kMantissaBits);
  const uint64_t significand =
      bits % F64::kLeastNormal + (biased == 0 ? 0 : F64::kLeastNormal);
  return Encode(encoding, rounding, negative, significand,
                std::max(biased, 1) - 1075);
}

}  // namespace sluice::sim::ptx::arithmetic
