// The arithmetic and the loops that the routines' own kernels share.

#ifndef SLUICE_GPU_LIBRARY_CUB_NUMBERS_CUH_
#define SLUICE_GPU_LIBRARY_CUB_NUMBERS_CUH_

#include <algorithm>
#include <cstdint>

namespace sluice::gpu {

// It is aligned only as its parts are, as the program format allows.
template <typename T>
struct Complex {
  __device__ Complex operator+(Complex z) const {
    return {re + z.re, im + z.im};
  }
  __device__ Complex operator-(Complex z) const {
    return {re - z.re, im - z.im};
  }
  __device__ Complex operator*(T factor) const {
    return {re * factor, im * factor};
  }
  __device__ Complex operator*(Complex z) const {
    return {fma(re, z.re, -im * z.im), fma(re, z.im, im * z.re)};
  }
  __device__ Complex operator/(T divisor) const {
    return {re / divisor, im / divisor};
  }
  // Scaling first keeps the divisor's square from overflowing.
  __device__ Complex operator/(Complex z) const {
    const T size = fmax(fabs(z.re), fabs(z.im));
    const Complex unit = {z.re / size, -z.im / size};
    return *this * unit / (unit.re * z.re - unit.im * z.im);
  }

  T re;
  T im;
};

template <typename T>
__device__ T Conjugate(T x) {
  return x;
}
template <typename T>
__device__ Complex<T> Conjugate(Complex<T> z) {
  return {z.re, -z.im};
}

template <typename T>
__device__ T RealPart(T x) {
  return x;
}
template <typename T>
__device__ T RealPart(Complex<T> z) {
  return z.re;
}

// sum + a * b. The build fuses nothing unless it is asked to.
template <typename T>
__device__ T MultiplyAdd(T a, T b, T sum) {
  return fma(a, b, sum);
}
inline __device__ uint32_t MultiplyAdd(uint32_t a, uint32_t b, uint32_t sum) {
  return sum + a * b;
}
template <typename T>
__device__ Complex<T> MultiplyAdd(Complex<T> a, Complex<T> b, Complex<T> sum) {
  return {fma(a.re, b.re, fma(-a.im, b.im, sum.re)),
          fma(a.re, b.im, fma(a.im, b.re, sum.im))};
}

inline constexpr int kBlockThreads = 256;

// The blocks to launch for `count` pieces of work, of which a block takes
// `per_block` at a time. Kernels loop over any that are left.
inline unsigned BlocksFor(int64_t count, int per_block = kBlockThreads) {
  return std::min<int64_t>((count + per_block - 1) / per_block, 1 << 20);
}

// Shares out the indices below `count` among the launch's threads.
template <typename Body>
__device__ void ForEachIndex(int64_t count, Body body) {
#pragma unroll 1
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * blockDim.x) {
    body(i);
  }
}

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_LIBRARY_CUB_NUMBERS_CUH_
