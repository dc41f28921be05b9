// Exponentials and logarithms of floats, for the host.
//
// The C library's would keep a loop from vectorising. These have no branch and
// no table. Exp and Tanh are within three units in the last place, and the
// others within four. docs/stablehlo.md compares them with SLEEF's.

#ifndef SLUICE_RUNTIME_NUMERICS_EXPONENTIALS_H_
#define SLUICE_RUNTIME_NUMERICS_EXPONENTIALS_H_

#include "sluice/runtime/numerics/bit_cast.h"

namespace sluice::internal::numerics {

// It is fused only if the whole file is compiled for a processor that can.
SLUICE_NUMERIC float MultiplyAdd(float a, float b, float c) {
#ifdef __FP_FAST_FMAF
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

// ln 2 in two parts. The first is so short that its product with any exponent
// is exact.
inline constexpr float kLn2High = 0x1.62e4p-1f;
inline constexpr float kLn2Low = 0x1.7f7d1cp-20f;

SLUICE_NUMERIC float PowerOfTwo(int n) {
  return BitCast<float>(unsigned(n + 127) << 23);
}

// Sets n and returns q, such that e^x is 2^n (1 + q).
SLUICE_NUMERIC float SplitExp(float x, int& n) {
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  const float shifted = MultiplyAdd(x, 1.44269504f, kRounder);
  const float whole = shifted - kRounder;
  n = short(BitCast<unsigned>(shifted) & 0xffff);
  const float r =
      MultiplyAdd(whole, -kLn2Low, MultiplyAdd(whole, -kLn2High, x));
  // Taylor's series: with |r| <= 0.35, the next term is below 2^-27.
  float sum = MultiplyAdd(r, 1.0f / 5040, 1.0f / 720);
  sum = MultiplyAdd(sum, r, 1.0f / 120);
  sum = MultiplyAdd(sum, r, 1.0f / 24);
  sum = MultiplyAdd(sum, r, 1.0f / 6);
  sum = MultiplyAdd(sum, r, 0.5f);
  return MultiplyAdd(sum * r, r, r);
}

SLUICE_NUMERIC float Exp(float x) {
  // An underflow is slow, and the masks of a softmax would cause many.
  const bool vanishes = x < -104;
  int n;
  const float q = SplitExp(vanishes ? 0 : x > 89 ? 89 : x, n);
  // Scaling in two halves reaches the subnormal numbers and infinity.
  const float y = (1 + q) * PowerOfTwo(n >> 1) * PowerOfTwo(n - (n >> 1));
  return vanishes ? 0 : y;
}

SLUICE_NUMERIC float Expm1(float x) {
  int n;
  const float q = SplitExp(x < -20 ? -20 : x > 89 ? 89 : x, n);
  const float half = PowerOfTwo(n - 1);
  return __builtin_fabsf(x) < 0x1p-25f ? x
                                       : 2 * MultiplyAdd(half, q, half - 0.5f);
}

SLUICE_NUMERIC float Tanh(float x) {
  const float size = __builtin_fabsf(x);
  int n;
  const float q = SplitExp(size > 10 ? 20 : 2 * size, n);
  const float exp_minus_one = MultiplyAdd(PowerOfTwo(n), q, PowerOfTwo(n) - 1);
  return __builtin_copysignf(exp_minus_one / (exp_minus_one + 2), x);
}

// Writes x as 2^n m with m near 1. Then log m is 2 atanh s, where s is
// (m - 1) / (m + 1).
SLUICE_NUMERIC float Log(float x) {
  constexpr unsigned kRootOfHalf = 0x3f3504f3;
  const bool is_subnormal = x < 0x1p-126f;
  const unsigned bits =
      BitCast<unsigned>(is_subnormal ? x * 0x1p23f : x) - kRootOfHalf;
  const float n = float(int(bits) >> 23) - (is_subnormal ? 23.0f : 0.0f);
  const float m = BitCast<float>((bits & 0x7fffff) + kRootOfHalf);
  const float s = (m - 1) / (m + 1);
  const float z = s * s;
  float sum = MultiplyAdd(z, 2.0f / 9, 2.0f / 7);
  sum = MultiplyAdd(sum, z, 2.0f / 5);
  sum = MultiplyAdd(sum, z, 2.0f / 3);
  // 2 s equals (m - 1) (1 - s), whose first term, m - 1, is exact.
  const float log_m = MultiplyAdd(s, MultiplyAdd(sum, z, 1 - m), m - 1);
  const float y = MultiplyAdd(n, kLn2High, MultiplyAdd(n, kLn2Low, log_m));
  const float special = x == 0  ? -__builtin_inff()
                        : x < 0 ? __builtin_nanf("")
                                : x;
  return (x > 0) & (x < __builtin_inff()) ? y : special;
}

// The second term makes up for what rounding 1 + x loses.
SLUICE_NUMERIC float Log1p(float x) {
  const float sum = 1 + x;
  const float lost = (sum > 0) & (sum < 0x1p24f) ? (x - (sum - 1)) / sum : 0;
  return sum == 1 ? x : Log(sum) + lost;
}

}  // namespace sluice::internal::numerics

#endif  // SLUICE_RUNTIME_NUMERICS_EXPONENTIALS_H_
