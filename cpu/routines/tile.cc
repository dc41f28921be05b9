// There are three ways to move a tile: by transposing squares if each line is
// contiguous, a vector at a time if the lines lie side by side, and otherwise a
// number at a time.

#include "sluice/cpu/routines/tile.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "sluice/cpu/library/vectors.h"

namespace sluice::cpu {
namespace {

bool HasSquares(const TileLines& lines, int lanes) {
  return lines.step == lines.width && lines.length * lines.width >= lanes;
}

bool LieSideBySide(const TileLines& lines) {
  return lines.starts[lines.count - 1] - lines.starts[0] ==
         (lines.count - 1) * lines.width;
}

// Calls `move` with the start of each square. The last may overlap the one
// before it.
template <int kLanes, typename Move>
void ForEachSquare(const TileLines& lines, Move move) {
  const int64_t reals = lines.length * lines.width;
  for (int64_t i = 0; i < reals; i += kLanes) move(std::min(i, reals - kLanes));
}

// Calls `move` with each number's place in the array and in the tile.
template <int kLanes, typename Move>
void ForEachNumber(const TileLines& lines, Move move) {
  for (int64_t i = 0; i < lines.length; ++i) {
    for (int part = 0; part < lines.width; ++part) {
      for (int lane = 0; lane < lines.count; ++lane) {
        move(lines.starts[lane] + i * lines.step + part,
             (i * lines.width + part) * kLanes + lane);
      }
    }
  }
}

template <typename V, typename T>
void LoadAs(const T* array, const TileLines lines, T* tile) {
  constexpr int kLanes = kLanesOf<V>;
  V* const vectors = reinterpret_cast<V*>(tile);
  if (HasSquares(lines, kLanes)) {
    ForEachSquare<kLanes>(lines, [&](int64_t first) {
      V rows[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        const int64_t start = lines.starts[i < lines.count ? i : 0];
        rows[i] = LoadVector<V>(array + start + first);
      }
      TransposeSquare(rows);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) vectors[first + i] = rows[i];
    });
  } else if (LieSideBySide(lines) && lines.count == kLanes) {
    for (int64_t i = 0; i < lines.length; ++i) {
      const T* from = array + lines.starts[0] + i * lines.step;
      if (lines.width == 1) {
        vectors[i] = LoadVector<V>(from);
      } else {
        Unzip(LoadVector<V>(from), LoadVector<V>(from + kLanes),
              vectors + 2 * i);
      }
    }
  } else {
    std::memset(tile, 0, lines.length * lines.width * sizeof(V));
    ForEachNumber<kLanes>(
        lines, [&](int64_t from, int64_t to) { tile[to] = array[from]; });
  }
}

template <typename V, typename T>
void StoreAs(const T* tile, const TileLines lines, T* array) {
  constexpr int kLanes = kLanesOf<V>;
  const V* const vectors = reinterpret_cast<const V*>(tile);
  if (HasSquares(lines, kLanes)) {
    ForEachSquare<kLanes>(lines, [&](int64_t first) {
      V rows[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) rows[i] = vectors[first + i];
      TransposeSquare(rows);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        if (i >= lines.count) break;
        StoreVector(array + lines.starts[i] + first, rows[i]);
      }
    });
  } else if (LieSideBySide(lines) && lines.count == kLanes) {
    for (int64_t i = 0; i < lines.length; ++i) {
      T* to = array + lines.starts[0] + i * lines.step;
      if (lines.width == 1) {
        StoreVector(to, vectors[i]);
      } else {
        V pairs[2];
        Zip(vectors[2 * i], vectors[2 * i + 1], pairs);
        StoreVector(to, pairs[0]);
        StoreVector(to + kLanes, pairs[1]);
      }
    }
  } else {
    ForEachNumber<kLanes>(
        lines, [&](int64_t to, int64_t from) { array[to] = tile[from]; });
  }
}

}  // namespace

template <typename T>
void LoadTile(VectorLevel level, const T* array, const TileLines& lines,
              T* tile) {
  WithVectors<T>(level, [&]<typename V> { LoadAs<V>(array, lines, tile); });
}

template <typename T>
void StoreTile(VectorLevel level, const T* tile, const TileLines& lines,
               T* array) {
  WithVectors<T>(level, [&]<typename V> { StoreAs<V>(tile, lines, array); });
}

template void LoadTile(VectorLevel, const float*, const TileLines&, float*);
template void LoadTile(VectorLevel, const double*, const TileLines&, double*);
template void StoreTile(VectorLevel, const float*, const TileLines&, float*);
template void StoreTile(VectorLevel, const double*, const TileLines&, double*);

}  // namespace sluice::cpu
