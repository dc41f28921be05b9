// The base of this folder, which holds the arithmetic that the library's own
// kernels share with generated ones.
//
// The compiler copies these headers into the source that it generates, for the
// host and for NVRTC. So they include nothing from outside the folder, not even
// a standard header, and they use the built-in types.

#ifndef SLUICE_RUNTIME_NUMERICS_BIT_CAST_H_
#define SLUICE_RUNTIME_NUMERICS_BIT_CAST_H_

// A call that is not inlined would keep a loop from vectorising.
#ifdef __CUDACC__
#define SLUICE_NUMERIC __host__ __device__ __forceinline__
#else
#define SLUICE_NUMERIC inline __attribute__((always_inline))
#endif

namespace sluice::internal::numerics {

template <typename To, typename From>
SLUICE_NUMERIC To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef __CUDA_ARCH__
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

}  // namespace sluice::internal::numerics

#endif  // SLUICE_RUNTIME_NUMERICS_BIT_CAST_H_
