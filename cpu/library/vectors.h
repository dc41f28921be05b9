// Lets one piece of code be compiled for each width of vector register, and
// picks among the copies at run time.

#ifndef SLUICE_CPU_LIBRARY_VECTORS_H_
#define SLUICE_CPU_LIBRARY_VECTORS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "sluice/kernels/simple_kernel.h"

namespace sluice::cpu {

using internal::VectorLevel;

inline constexpr int kMaxVectorBytes = 64;

constexpr int VectorBytes(VectorLevel level) {
  if (level == VectorLevel::kAvx512) return 64;
  return level == VectorLevel::kAvx2 ? 32 : 16;
}

template <typename T, int kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

template <typename T, int kBytes>
using Vector = typename VectorOf<T, kBytes>::Type;

template <typename V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(V{}[0]);

template <typename T, typename Body>
[[gnu::flatten]] void WithPortable(const Body& body) {
  body.template operator()<Vector<T, 16>>();
}

#ifdef __x86_64__
template <typename T, typename Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void WithAvx2(const Body& body) {
  body.template operator()<Vector<T, 32>>();
}

template <typename T, typename Body>
[[gnu::flatten, gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma")]] void
WithAvx512(const Body& body) {
  body.template operator()<Vector<T, 64>>();
}
#endif

// Calls `body`, a lambda whose one template parameter is the level's vector of
// T. All that it calls is inlined, and so uses that level's instructions. Keep
// large work out with [[gnu::noinline]], and pass such work no vector by value.
template <typename T, typename Body>
void WithVectors(VectorLevel level, const Body& body) {
#ifdef __x86_64__
  if (level == VectorLevel::kAvx512) return WithAvx512<T>(body);
  if (level == VectorLevel::kAvx2) return WithAvx2<T>(body);
#endif
  WithPortable<T>(body);
}

// Neither needs its address to be aligned.
template <typename V>
[[gnu::always_inline]] inline V LoadVector(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof(V));
  return vector;
}

template <typename V>
[[gnu::always_inline]] inline void StoreVector(void* to, const V& vector) {
  std::memcpy(to, &vector, sizeof(V));
}

template <int kHalf, typename V, size_t... kLane>
[[gnu::always_inline]] inline V Zipped(const V& a, const V& b,
                                       std::index_sequence<kLane...>) {
  constexpr size_t kLanes = sizeof...(kLane);
  return __builtin_shufflevector(
      a, b, ((kHalf * kLanes + kLane) / 2 + kLane % 2 * kLanes)...);
}

template <int kParity, typename V, size_t... kLane>
[[gnu::always_inline]] inline V Unzipped(const V& a, const V& b,
                                         std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (2 * kLane + kParity)...);
}

// Sets to[0] and to[1] to the lanes of `a` and `b`, taken in turn.
template <typename V>
[[gnu::always_inline]] inline void Zip(const V& a, const V& b, V* to) {
  constexpr std::make_index_sequence<kLanesOf<V>> kLanes;
  to[0] = Zipped<0>(a, b, kLanes);
  to[1] = Zipped<1>(a, b, kLanes);
}

// The inverse of Zip.
template <typename V>
[[gnu::always_inline]] inline void Unzip(const V& a, const V& b, V* to) {
  constexpr std::make_index_sequence<kLanesOf<V>> kLanes;
  to[0] = Unzipped<0>(a, b, kLanes);
  to[1] = Unzipped<1>(a, b, kLanes);
}

// Transposes the square of which each vector is a row. Each round rotates the
// bits of an element's index by one place.
template <typename V, int kLanes>
[[gnu::always_inline]] inline void TransposeSquare(V (&rows)[kLanes]) {
#pragma GCC unroll 4
  for (int done = 1; done < kLanes; done *= 2) {
    V next[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      Zip(rows[i], rows[i + kLanes / 2], next + 2 * i);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_LIBRARY_VECTORS_H_
