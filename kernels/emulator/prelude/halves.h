// What <cuda_fp16.h> and <cuda_bf16.h> give on the host: the scalar types, and
// their conversions and arithmetic. Only source that includes one of them gets
// this text, after runtime/numerics/narrow_float.h.

#pragma once

namespace sluice_cuda {

// An inexact result is made odd, so that rounding it again to fewer bits gives
// what one rounding would.
SLUICE_INLINE float RoundToOdd(double x) {
  const float nearest = x;
  if (nearest == x || x != x) return nearest;
  const unsigned truncated =
      __float_as_uint(nearest) - (fabs(double(nearest)) > fabs(x));
  return __uint_as_float(truncated | 1);
}

// Likewise, so that a tiny addend still breaks a tie.
SLUICE_INLINE double SumToOdd(double x, double y) {
  const double sum = x + y;
  const double lost = fabs(x) > fabs(y) ? x - sum + y : y - sum + x;
  if (!(fabs(lost) > 0) || (__double_as_longlong(sum) & 1) != 0) return sum;
  return nextafter(sum, lost * __builtin_inf());
}

template <typename Format>
struct Half {
  Half() = default;
  // As on a GPU, every NaN becomes the same one.
  Half(float x) : bits(x != x ? 0x7fff : Format::Narrow(x)) {}
  template <typename Number>
    requires(!__is_class(Number))
  Half(Number x) : Half(RoundToOdd(x)) {}

  operator float() const { return Format::Widen(bits); }

  // A float has enough bits for these to round as if only once.
  friend Half operator+(Half x, Half y) { return float(x) + float(y); }
  friend Half operator-(Half x, Half y) { return float(x) - float(y); }
  friend Half operator*(Half x, Half y) { return float(x) * float(y); }
  friend Half operator/(Half x, Half y) { return float(x) / float(y); }
  friend Half operator-(Half x) { return -float(x); }
  friend Half& operator+=(Half& x, Half y) { return x = x + y; }
  friend Half& operator-=(Half& x, Half y) { return x = x - y; }
  friend Half& operator*=(Half& x, Half y) { return x = x * y; }
  friend Half& operator/=(Half& x, Half y) { return x = x / y; }

  unsigned short bits;
};

}  // namespace sluice_cuda

// CUDA's mean of two integers has this name too, and must not become a sum.
SLUICE_INLINE int __hadd(int x, int y) { return (1LL * x + y) >> 1; }

#define SLUICE_HALF(T, name)                                    \
  SLUICE_INLINE float __##name##2float(T x) { return x; }       \
  SLUICE_INLINE T __float2##name(float x) { return x; }         \
  SLUICE_INLINE T __float2##name##_rn(float x) { return x; }    \
  SLUICE_INLINE T __double2##name(double x) { return x; }       \
  SLUICE_INLINE T __int2##name##_rn(int x) { return x; }        \
  SLUICE_REINTERPRET(__##name##_as_short, T, short)             \
  SLUICE_REINTERPRET(__##name##_as_ushort, T, unsigned short)   \
  SLUICE_REINTERPRET(__short_as_##name, short, T)               \
  SLUICE_REINTERPRET(__ushort_as_##name, unsigned short, T)     \
  SLUICE_INLINE T __hadd(T x, T y) { return x + y; }            \
  SLUICE_INLINE T __hsub(T x, T y) { return x - y; }            \
  SLUICE_INLINE T __hmul(T x, T y) { return x * y; }            \
  SLUICE_INLINE T __hdiv(T x, T y) { return x / y; }            \
  SLUICE_INLINE T __hneg(T x) { return -x; }                    \
  SLUICE_INLINE T __habs(T x) { return fabsf(x); }              \
  SLUICE_INLINE T __hmin(T x, T y) { return fminf(x, y); }      \
  SLUICE_INLINE T __hmax(T x, T y) { return fmaxf(x, y); }      \
  SLUICE_INLINE T __hfma(T x, T y, T z) {                       \
    return sluice_cuda::SumToOdd(1.0 * float(x) * float(y), z); \
  }
