// CUDA's mathematical functions, over the host's C library.

#define SLUICE_UNARY(name)                  \
  extern "C" double name(double) noexcept;  \
  extern "C" float name##f(float) noexcept; \
  SLUICE_INLINE float name(float x) { return name##f(x); }
#define SLUICE_BINARY(name)                        \
  extern "C" double name(double, double) noexcept; \
  extern "C" float name##f(float, float) noexcept; \
  SLUICE_INLINE float name(float x, float y) { return name##f(x, y); }
#define SLUICE_DERIVED(name, body)                     \
  SLUICE_INLINE double name(double x) { return body; } \
  SLUICE_INLINE float name(float x) { return body; }   \
  SLUICE_INLINE float name##f(float x) { return name(x); }

// clang-format off
SLUICE_UNARY(acos) SLUICE_UNARY(acosh) SLUICE_UNARY(asin) SLUICE_UNARY(asinh)
SLUICE_UNARY(atan) SLUICE_UNARY(atanh) SLUICE_UNARY(cbrt) SLUICE_UNARY(ceil)
SLUICE_UNARY(cos) SLUICE_UNARY(cosh) SLUICE_UNARY(erf) SLUICE_UNARY(erfc)
SLUICE_UNARY(exp) SLUICE_UNARY(exp10) SLUICE_UNARY(exp2) SLUICE_UNARY(expm1)
SLUICE_UNARY(fabs) SLUICE_UNARY(floor) SLUICE_UNARY(lgamma) SLUICE_UNARY(log)
SLUICE_UNARY(log10) SLUICE_UNARY(log1p) SLUICE_UNARY(log2) SLUICE_UNARY(logb)
SLUICE_UNARY(nearbyint) SLUICE_UNARY(rint) SLUICE_UNARY(round) SLUICE_UNARY(sin)
SLUICE_UNARY(sinh) SLUICE_UNARY(sqrt) SLUICE_UNARY(tan) SLUICE_UNARY(tanh)
SLUICE_UNARY(tgamma) SLUICE_UNARY(trunc)
SLUICE_BINARY(atan2) SLUICE_BINARY(copysign) SLUICE_BINARY(fdim)
SLUICE_BINARY(fmod) SLUICE_BINARY(hypot) SLUICE_BINARY(nextafter)
SLUICE_BINARY(pow) SLUICE_BINARY(remainder)
SLUICE_DERIVED(rsqrt, 1 / sqrt(x))
SLUICE_DERIVED(rcbrt, 1 / cbrt(x))
SLUICE_DERIVED(normcdf, erfc(x * -0.70710678118654752440) / 2)
    // clang-format on

    SLUICE_INLINE float pow(float x, int y) {
  return powf(x, y);
}
SLUICE_INLINE double pow(double x, int y) { return pow(x, double(y)); }

// Masks vectorise, where the library's fmin and fmax would be calls. As on
// a GPU, -0 is less than +0.
#define SLUICE_REAL(T, f, Bits)                                               \
  extern "C" T fma##f(T, T, T) noexcept;                                      \
  extern "C" T ldexp##f(T, int) noexcept;                                     \
  extern "C" T scalbn##f(T, int) noexcept;                                    \
  extern "C" T frexp##f(T, int*) noexcept;                                    \
  extern "C" T modf##f(T, T*) noexcept;                                       \
  extern "C" int ilogb##f(T) noexcept;                                        \
  extern "C" long lrint##f(T) noexcept;                                       \
  extern "C" long lround##f(T) noexcept;                                      \
  extern "C" long long llrint##f(T) noexcept;                                 \
  extern "C" long long llround##f(T) noexcept;                                \
  extern "C" void sincos##f(T, T*, T*) noexcept;                              \
  SLUICE_INLINE bool isnan(T x) { return x != x; }                            \
  SLUICE_INLINE bool isinf(T x) { return __builtin_isinf(x); }                \
  SLUICE_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }          \
  SLUICE_INLINE bool signbit(T x) { return __builtin_bit_cast(Bits, x) < 0; } \
  SLUICE_INLINE T abs(T x) { return fabs(x); }                                \
  SLUICE_INLINE T min(T x, T y) {                                             \
    const Bits a = __builtin_bit_cast(Bits, x),                               \
               b = __builtin_bit_cast(Bits, y);                               \
    const Bits not_x = -Bits((y < x) | (x != x)),                             \
               not_y = -Bits((x < y) | ((y != y) & (x == x)));                \
    return __builtin_bit_cast(T, (a & ~not_x) | (b & ~not_y));                \
  }                                                                           \
  SLUICE_INLINE T max(T x, T y) { return -min(-x, -y); }                      \
  SLUICE_INLINE T fmin(T x, T y) { return min(x, y); }                        \
  SLUICE_INLINE T fmax(T x, T y) { return max(x, y); }
SLUICE_REAL(float, f, int)
SLUICE_REAL(double, , long)
SLUICE_INLINE float fminf(float x, float y) { return min(x, y); }
SLUICE_INLINE float fmaxf(float x, float y) { return max(x, y); }
SLUICE_INLINE float fma(float x, float y, float z) { return fmaf(x, y, z); }
SLUICE_INLINE float nanf(const char*) { return __builtin_nanf(""); }
SLUICE_INLINE double nan(const char*) { return __builtin_nan(""); }

// Other pairs of types are compared in their common one.
template <typename X, typename Y>
SLUICE_INLINE auto min(X x, Y y) -> decltype(x + y) {
  const decltype(x + y) a = x, b = y;
  return b < a || a != a ? b : a;
}
template <typename X, typename Y>
SLUICE_INLINE auto max(X x, Y y) -> decltype(x + y) {
  const decltype(x + y) a = x, b = y;
  return b > a || a != a ? b : a;
}
SLUICE_INLINE int abs(int x) { return x < 0 ? 0U - x : x; }
SLUICE_INLINE long abs(long x) { return x < 0 ? 0UL - x : x; }
SLUICE_INLINE long long abs(long long x) { return x < 0 ? 0ULL - x : x; }
SLUICE_INLINE long labs(long x) { return abs(x); }
SLUICE_INLINE long long llabs(long long x) { return abs(x); }
