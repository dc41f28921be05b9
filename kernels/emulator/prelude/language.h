// CUDA's qualifiers, vector types and built-in variables, for the host.
//
// The files of this folder are joined, after block_abi.h, into the text that
// precedes CUDA source. They include nothing, which keeps compilation quick.
// `__global__` and `__shared__` are left for cuda_rewrite.h.

#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)
#define NULL nullptr

#define SLUICE_INLINE static inline __attribute__((always_inline))

using size_t = __SIZE_TYPE__;
using ptrdiff_t = __PTRDIFF_TYPE__;

extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;

#define SLUICE_VECTORS(name, T)                                             \
  struct name##1 { T x; };                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                        \
  struct name##3 { T x, y, z; };                                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {              \
    T x, y, z, w;                                                           \
  };                                                                        \
  SLUICE_INLINE name##1 make_##name##1(T x) { return {x}; }                 \
  SLUICE_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  SLUICE_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  SLUICE_INLINE name##4 make_##name##4(T x, T y, T z, T w) {                \
    return {x, y, z, w};                                                    \
  }
SLUICE_VECTORS(char, signed char)
SLUICE_VECTORS(uchar, unsigned char)
SLUICE_VECTORS(short, short)
SLUICE_VECTORS(ushort, unsigned short)
SLUICE_VECTORS(int, int)
SLUICE_VECTORS(uint, unsigned)
SLUICE_VECTORS(longlong, long long)
SLUICE_VECTORS(ulonglong, unsigned long long)
SLUICE_VECTORS(float, float)
SLUICE_VECTORS(double, double)

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
      : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};

// Nothing takes their addresses, so a loop over threads keeps them in
// registers. Some sanitizers misread thread storage that starts 16 bytes into a
// page, which the alignment rules out.
alignas(64) static __thread uint3 threadIdx;
static __thread uint3 blockIdx;
static __thread dim3 blockDim;
static __thread dim3 gridDim;
constexpr int warpSize = 32;

namespace sluice_cuda {

static __thread Block* block;
static __thread bool has_met;

// Binds to a reference to any array.
struct DynamicShared {
  template <typename T>
  operator T&() const {
    return *static_cast<T*>(block->dynamic_shared);
  }
};

[[noreturn]] static inline void Fail(const char* why) {
  block->fail(block, why);
  __builtin_unreachable();
}

}  // namespace sluice_cuda

[[noreturn]] SLUICE_INLINE void __trap() {
  sluice_cuda::Fail("a thread called __trap()");
}

#define SLUICE_QUOTE(text) #text
#define SLUICE_QUOTE_VALUE(text) SLUICE_QUOTE(text)
#define assert(condition)                 \
  ((condition) ? (void)0                  \
               : ::sluice_cuda::Fail(     \
                     "assert(" #condition \
                     ") failed on line " SLUICE_QUOTE_VALUE(__LINE__)))

template <typename T>
SLUICE_INLINE T __ldg(const T* address) {
  return *address;
}
