// CUDA's intrinsics for numbers. The fast approximations are exact here.

SLUICE_INLINE float __expf(float x) { return expf(x); }
SLUICE_INLINE float __exp10f(float x) { return exp10f(x); }
SLUICE_INLINE float __logf(float x) { return logf(x); }
SLUICE_INLINE float __log2f(float x) { return log2f(x); }
SLUICE_INLINE float __log10f(float x) { return log10f(x); }
SLUICE_INLINE float __sinf(float x) { return sinf(x); }
SLUICE_INLINE float __cosf(float x) { return cosf(x); }
SLUICE_INLINE float __tanf(float x) { return tanf(x); }
SLUICE_INLINE float __powf(float x, float y) { return powf(x, y); }
SLUICE_INLINE float __fdividef(float x, float y) { return x / y; }
SLUICE_INLINE float __saturatef(float x) { return min(max(x, 0.0F), 1.0F); }
SLUICE_INLINE float __frsqrt_rn(float x) { return rsqrt(double(x)); }
SLUICE_INLINE float __fmaf_rn(float x, float y, float z) {
  return fmaf(x, y, z);
}
SLUICE_INLINE double __fma_rn(double x, double y, double z) {
  return fma(x, y, z);
}

#define SLUICE_ROUNDED(T, prefix)                            \
  SLUICE_INLINE T prefix##add_rn(T x, T y) { return x + y; } \
  SLUICE_INLINE T prefix##sub_rn(T x, T y) { return x - y; } \
  SLUICE_INLINE T prefix##mul_rn(T x, T y) { return x * y; } \
  SLUICE_INLINE T prefix##div_rn(T x, T y) { return x / y; } \
  SLUICE_INLINE T prefix##rcp_rn(T x) { return 1 / x; }      \
  SLUICE_INLINE T prefix##sqrt_rn(T x) { return sqrt(x); }
SLUICE_ROUNDED(float, __f)
SLUICE_ROUNDED(double, __d)

#define SLUICE_REINTERPRET(name, From, To) \
  SLUICE_INLINE To name(From x) { return __builtin_bit_cast(To, x); }
SLUICE_REINTERPRET(__float_as_int, float, int)
SLUICE_REINTERPRET(__float_as_uint, float, unsigned)
SLUICE_REINTERPRET(__int_as_float, int, float)
SLUICE_REINTERPRET(__uint_as_float, unsigned, float)
SLUICE_REINTERPRET(__double_as_longlong, double, long long)
SLUICE_REINTERPRET(__longlong_as_double, long long, double)

// These saturate, and make 0 of NaN.
#define SLUICE_TO_INTEGER(name, To, least, most, rounded) \
  SLUICE_INLINE To name(float x) {                        \
    return x != x              ? 0                        \
           : x <= float(least) ? least                    \
           : x >= float(most)  ? most                     \
                               : To(rounded(x));          \
  }
#define SLUICE_TO_INTEGERS(name, To, least, most)       \
  SLUICE_TO_INTEGER(name##_rn, To, least, most, rintf)  \
  SLUICE_TO_INTEGER(name##_rz, To, least, most, truncf) \
  SLUICE_TO_INTEGER(name##_rd, To, least, most, floorf) \
  SLUICE_TO_INTEGER(name##_ru, To, least, most, ceilf)
SLUICE_TO_INTEGERS(__float2int, int, ~__INT_MAX__, __INT_MAX__)
SLUICE_TO_INTEGERS(__float2uint, unsigned, 0U, ~0U)
SLUICE_INLINE float __int2float_rn(int x) { return x; }
SLUICE_INLINE float __uint2float_rn(unsigned x) { return x; }
SLUICE_INLINE float __double2float_rn(double x) { return x; }

SLUICE_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
SLUICE_INLINE int __popcll(unsigned long long x) {
  return __builtin_popcountll(x);
}
SLUICE_INLINE int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
SLUICE_INLINE int __clzll(long long x) {
  return x == 0 ? 64 : __builtin_clzll(x);
}
SLUICE_INLINE int __ffs(int x) { return __builtin_ffs(x); }
SLUICE_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }

SLUICE_INLINE unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x);
}
SLUICE_INLINE unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

SLUICE_INLINE int __mulhi(int x, int y) { return 1LL * x * y >> 32; }
SLUICE_INLINE unsigned __umulhi(unsigned x, unsigned y) {
  return 1ULL * x * y >> 32;
}
SLUICE_INLINE long long __mul64hi(long long x, long long y) {
  return __int128_t{x} * y >> 64;
}
SLUICE_INLINE unsigned long long __umul64hi(unsigned long long x,
                                            unsigned long long y) {
  return __uint128_t{x} * y >> 64;
}
SLUICE_INLINE unsigned __funnelshift_l(unsigned low, unsigned high,
                                       unsigned shift) {
  return (1ULL * high << 32 | low) << (shift & 31) >> 32;
}
SLUICE_INLINE unsigned __funnelshift_r(unsigned low, unsigned high,
                                       unsigned shift) {
  return (1ULL * high << 32 | low) >> (shift & 31);
}
