// Every kind of FFT, as a forward transform of complex lines in the scratch.
//
// Each stage of Stockham's arrangement is one launch, from one copy of the
// lines to the other, with a thread for each element. A length with a large
// prime factor becomes a convolution with a chirp, which is Bluestein's method.
// The chirp's conjugate is then transformed too, as one more line.

#include <cstdint>
#include <utility>

#include "sluice/gpu/library/cub/algorithms.cuh"
#include "sluice/gpu/library/cub/numbers.cuh"

namespace sluice::gpu {
namespace {

using internal::FftConfig;
using Kind = FftConfig::Kind;

// Small factors are joined into one stage up to this radix.
constexpr uint32_t kLargestJoinedRadix = 8;

// exp(-pi i half_turns)
template <typename T>
__device__ Complex<T> Turned(double half_turns) {
  double sine;
  double cosine;
  sincospi(half_turns, &sine, &cosine);
  return {static_cast<T>(cosine), static_cast<T>(-sine)};
}

template <typename T>
__device__ Complex<T> Chirp(int64_t k, int64_t n) {
  return Turned<T>(static_cast<double>(k * k % (2 * n)) / n);
}

template <typename T>
__global__ void MakeRoots(Complex<T>* roots, int64_t working) {
  ForEachIndex(working,
               [&](int64_t k) { roots[k] = Turned<T>(2.0 * k / working); });
}

// An inverse transform is the conjugate of the forward one of the conjugate.
template <typename T>
__device__ Complex<T> InputAt(const FftConfig& c, const T* input, int64_t line,
                              int64_t k) {
  const bool mirrors = k >= c.input_length();
  const int64_t i =
      (line / c.inner * c.input_length() + (mirrors ? c.length - k : k)) *
          c.inner +
      line % c.inner;
  if (c.kind == Kind::kFromReal) return {input[i], 0};
  // The transform of reals has no imaginary part at either end.
  if (c.kind == Kind::kToReal && (k == 0 || 2 * k == c.length)) {
    return {input[2 * i], 0};
  }
  const Complex<T> z = {input[2 * i], input[2 * i + 1]};
  return c.is_inverse() && !mirrors ? Conjugate(z) : z;
}

template <typename T>
__global__ void ReadLines(FftConfig c, int64_t lines, int64_t working,
                          const T* input, Complex<T>* to) {
  ForEachIndex(lines * working, [&](int64_t i) {
    const int64_t line = i / working;
    const bool is_filter = line == c.lines();
    int64_t k = i % working;
    if (is_filter && k >= c.length) k = working - k;
    Complex<T> z = {};
    if (k < c.length) {
      if (!is_filter) z = InputAt(c, input, line, k);
      if (working != c.length) {
        const Complex<T> chirp = Chirp<T>(k, c.length);
        z = is_filter ? Conjugate(chirp) / static_cast<T>(working) : z * chirp;
      }
    }
    to[i] = z;
  });
}

// Joins transforms of length `done`, `radix` at a time.
template <typename T>
__global__ void JoinTransforms(int64_t count, uint32_t working, uint32_t done,
                               uint32_t radix, const Complex<T>* roots,
                               const Complex<T>* from, Complex<T>* to) {
  ForEachIndex(count, [&](int64_t i) {
    const auto k = static_cast<uint32_t>(i % working);
    const uint32_t joined = done * radix;
    const Complex<T>* x = from + (i - k) + k / joined * done + k % done;
    const uint32_t step = k % joined * (working / joined);
    Complex<T> sum = *x;
#pragma unroll 1
    for (uint32_t j = 1, turn = 0; j < radix; ++j) {
      turn += turn + step < working ? step : step - working;
      x += working / radix;
      sum = MultiplyAdd(*x, roots[turn], sum);
    }
    to[i] = sum;
  });
}

// The filter is the line that follows the `count` elements.
template <typename T>
__global__ void ApplyFilter(int64_t count, int64_t working, Complex<T>* x) {
  ForEachIndex(count, [&](int64_t i) {
    x[i] = Conjugate(x[i] * x[count + i % working]);
  });
}

template <typename T>
__global__ void WriteLines(FftConfig c, int64_t working, const Complex<T>* from,
                           T* output) {
  const int64_t length = c.output_length();
  ForEachIndex(c.lines() * length, [&](int64_t i) {
    const int64_t k = i / c.inner % length;
    const int64_t line = i / c.inner / length * c.inner + i % c.inner;
    Complex<T> z = from[line * working + k];
    if (working != c.length) z = Conjugate(z) * Chirp<T>(k, c.length);
    if (c.is_inverse()) z = Conjugate(z) / static_cast<T>(c.length);
    if (c.kind == Kind::kToReal) {
      output[i] = z.re;
      return;
    }
    const bool is_real =
        c.kind == Kind::kFromReal && (k == 0 || 2 * k == c.length);
    output[2 * i] = z.re;
    output[2 * i + 1] = is_real ? 0 : z.im;
  });
}

// The greatest small divisor of `rest`, or else its least prime factor.
uint32_t NextRadix(uint32_t rest) {
  uint32_t radix = kLargestJoinedRadix;
  while (rest % radix != 0) --radix;
  if (radix > 1) return radix;
  for (radix = kLargestJoinedRadix; rest % radix != 0;) ++radix;
  return radix;
}

template <typename T>
void TransformAs(const FftConfig& c, void* const* operands,
                 cudaStream_t stream) {
  const auto working = static_cast<uint32_t>(c.WorkingLength(c.length));
  const bool convolves = working != c.length;
  const int64_t all_lines = c.lines() + convolves;
  auto* const roots = reinterpret_cast<Complex<T>*>(
      (reinterpret_cast<uintptr_t>(operands[2]) + 255) / 256 * 256);
  Complex<T>* x = roots + working;
  Complex<T>* spare = x + all_lines * working;
  const auto transform = [&](int64_t count) {
    for (uint32_t done = 1; done < working; std::swap(x, spare)) {
      const uint32_t radix = NextRadix(working / done);
      JoinTransforms<<<BlocksFor(count), kBlockThreads, 0, stream>>>(
          count, working, done, radix, roots, x, spare);
      done *= radix;
    }
  };

  MakeRoots<<<BlocksFor(working), kBlockThreads, 0, stream>>>(roots, working);
  ReadLines<<<BlocksFor(all_lines * working), kBlockThreads, 0, stream>>>(
      c, all_lines, working, static_cast<const T*>(operands[0]), x);
  transform(all_lines * working);
  if (convolves) {
    const int64_t count = c.lines() * working;
    ApplyFilter<<<BlocksFor(count), kBlockThreads, 0, stream>>>(count, working,
                                                                x);
    transform(count);
  }
  WriteLines<<<BlocksFor(c.lines() * c.output_length()), kBlockThreads, 0,
               stream>>>(c, working, x, static_cast<T*>(operands[1]));
}

}  // namespace

cudaError_t Enqueue(const FftConfig& config, void* const* operands,
                    cudaStream_t stream) {
  (config.is_double ? TransformAs<double>
                    : TransformAs<float>)(config, operands, stream);
  return cudaSuccess;
}

}  // namespace sluice::gpu
