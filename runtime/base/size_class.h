// The block sizes that pools hand out: four steps to each power of two, so
// that rounding up wastes less than a quarter of a request. Up to 256 bytes,
// it wastes less than a cache line.

#ifndef SLUICE_RUNTIME_BASE_SIZE_CLASS_H_
#define SLUICE_RUNTIME_BASE_SIZE_CLASS_H_

#include <bit>
#include <cstddef>

namespace sluice::internal {

// Host memory is aligned to this, and the smallest classes step by it.
inline constexpr size_t kCacheLine = 64;

// The smallest class that holds `size` bytes, which is at most 2^62.
constexpr int SizeClassOf(size_t size) {
  if (size <= 4 * kCacheLine) {
    return size == 0 ? 0 : static_cast<int>((size - 1) / kCacheLine);
  }
  const int step_bits = static_cast<int>(std::bit_width(size - 1)) - 3;
  return 4 * (step_bits - 6) + static_cast<int>((size - 1) >> step_bits);
}

constexpr size_t SizeOfClass(int size_class) {
  if (size_class < 4) return (size_class + 1) * kCacheLine;
  return static_cast<size_t>(size_class % 4 + 5) << (size_class / 4 + 5);
}

constexpr size_t RoundUpToClass(size_t size) {
  return SizeOfClass(SizeClassOf(size));
}

template <typename T>
constexpr T RoundUp(T value, T multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_SIZE_CLASS_H_
