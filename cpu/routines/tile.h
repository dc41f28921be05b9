// A tile holds as many lines of numbers as a vector has lanes, one in each
// lane. So scalar code for one line, run on vectors, does them all with no
// shuffle. A complex element takes two vectors: the real parts, then the
// imaginary ones.

#ifndef SLUICE_CPU_ROUTINES_TILE_H_
#define SLUICE_CPU_ROUTINES_TILE_H_

#include <array>
#include <cstdint>

#include "sluice/cpu/library/vectors.h"

namespace sluice::cpu {

// A complex number, or with vectors for V one in each lane.
template <typename V>
struct Complex {
  using Self = const Complex&;

  [[gnu::always_inline]] Complex operator+(Self z) const {
    return {re + z.re, im + z.im};
  }
  [[gnu::always_inline]] Complex operator-(Self z) const {
    return {re - z.re, im - z.im};
  }
  template <typename W>
  [[gnu::always_inline]] Complex operator*(const Complex<W>& z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
  template <typename T>
  [[gnu::always_inline]] Complex Scaled(T factor) const {
    return {re * factor, im * factor};
  }
  [[gnu::always_inline]] Complex Conjugate() const { return {re, -im}; }
  [[gnu::always_inline]] Complex TimesMinusI() const { return {im, -re}; }

  V re;
  V im;
};

// Where a tile's lines lie in an array of reals. Distances count reals.
struct TileLines {
  // `count` lines, of which the first starts at `first`.
  static TileLines Spaced(int count, int64_t first, int64_t spacing,
                          int64_t length, int64_t step, int width) {
    TileLines lines = {count, length, step, width};
    for (int i = 0; i < count; ++i) lines.starts[i] = first + i * spacing;
    return lines;
  }

  int count;       // At least 1, and at most the lanes of a vector.
  int64_t length;  // The elements in each line.
  int64_t step;    // From one element to the next.
  int width;       // 2 if the elements are complex, and otherwise 1.
  std::array<int64_t, kMaxVectorBytes / sizeof(float)> starts;  // Ascending.
};

// T is float or double, and `tile` is aligned for the level's vectors. Lanes
// that have no line are loaded with harmless values, and are not stored.
template <typename T>
[[gnu::noinline]] void LoadTile(VectorLevel level, const T* array,
                                const TileLines& lines, T* tile);
template <typename T>
[[gnu::noinline]] void StoreTile(VectorLevel level, const T* tile,
                                 const TileLines& lines, T* array);

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_ROUTINES_TILE_H_
