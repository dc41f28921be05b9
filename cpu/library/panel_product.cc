#include "sluice/cpu/library/panel_product.h"

#include <algorithm>
#include <cstdint>

#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace sluice::cpu {

using internal::GemmConfig;
using internal::GemmOperands;

#ifdef __x86_64__
namespace {

// The sums of this many rows and vectors are in registers together.
constexpr int kPanelRows = 6;
constexpr int kPanelVectors = 4;
constexpr int kPanelLanes = 16;
constexpr int64_t kPanelWidth = kPanelVectors * kPanelLanes;

// A panel's rows, which is also the longest chain of additions.
constexpr int64_t kPanelDepth = 256;

// A piece of work is one panel's width of at most this many rows.
constexpr int64_t kMostPieceRows = 96 * kPanelRows;
constexpr double kPanelProductsPerPart = 1e6;

// With fewer rows, copying a panel does not pay. With more terms, or more
// elements in a transposed `a`, reading that in place costs more than a copy.
constexpr int64_t kLeastPanelRows = 48;
constexpr int64_t kMostPanelTerms = 4096;
constexpr int64_t kMostTransposedElements = 1 << 19;

using Floats = Vector<float, 64>;

// Its methods are inlined into Run.
class Piece {
 public:
  Piece(const GemmConfig& g, const GemmOperands& operands, int64_t matrix,
        int64_t column)
      : g_(g),
        a_(static_cast<const float*>(operands.a) + matrix * g.stride_a()),
        b_(static_cast<const float*>(operands.b) + matrix * g.stride_b() +
           column * (g.transpose_b ? g.k : 1)),
        c_(static_cast<float*>(operands.c) + matrix * g.stride_c() + column),
        bias_(g.has_bias ? static_cast<const float*>(operands.bias) + column
                         : nullptr),
        columns_(std::min(kPanelWidth, g.n - column)) {}

  [[gnu::flatten, gnu::target("avx512f")]] void Run(int64_t begin,
                                                    int64_t end) {
    for (int64_t first = 0; first < g_.k; first += kPanelDepth) {
      const int64_t depth = std::min(kPanelDepth, g_.k - first);
      if (g_.transpose_b) {
        CopyColumns(first, depth);
      } else {
        CopyRows(first, depth);
      }
      for (int64_t row = begin; row < end; row += kPanelRows) {
        MultiplyRows(row, std::min<int64_t>(kPanelRows, end - row), first,
                     depth);
      }
    }
  }

 private:
  static __mmask16 FirstLanes(int64_t count) {
    return (1U << std::clamp<int64_t>(count, 0, kPanelLanes)) - 1;
  }

  // The lanes of a row's vector `v` that are within the matrix.
  __mmask16 LanesOf(int v) const {
    return FirstLanes(columns_ - v * kPanelLanes);
  }

  [[gnu::target("avx512f")]] void CopyRows(int64_t first, int64_t depth) {
    const float* row = b_ + first * g_.n;
    const int64_t pitch = g_.n;
    const __mmask16 lanes[] = {LanesOf(0), LanesOf(1), LanesOf(2), LanesOf(3)};
    for (int64_t p = 0; p < depth; ++p, row += pitch) {
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVectors; ++v) {
        panel_[p][v] = _mm512_maskz_loadu_ps(lanes[v], row + v * kPanelLanes);
      }
    }
  }

  [[gnu::target("avx512f")]] void CopyColumns(int64_t first, int64_t depth) {
    for (int v = 0; v < kPanelVectors; ++v) {
      for (int64_t p = 0; p < depth; p += kPanelLanes) {
        Floats square[kPanelLanes];
#pragma GCC unroll 16
        for (int i = 0; i < kPanelLanes; ++i) {
          const int64_t j =
              std::min<int64_t>(v * kPanelLanes + i, columns_ - 1);
          square[i] = _mm512_maskz_loadu_ps(FirstLanes(depth - p),
                                            b_ + j * g_.k + first + p);
        }
        TransposeSquare(square);
#pragma GCC unroll 16
        for (int i = 0; i < kPanelLanes; ++i) panel_[p + i][v] = square[i];
      }
    }
  }

  // With fewer rows than a full set, it repeats the last and drops its sums.
  [[gnu::target("avx512f")]] void MultiplyRows(int64_t top, int64_t rows,
                                               int64_t first,
                                               int64_t depth) const {
    const int64_t row_step = g_.transpose_a ? 1 : g_.k;
    const int64_t term_step = g_.transpose_a ? g_.m : 1;
    const float* a[kPanelRows];
#pragma GCC unroll 6
    for (int64_t i = 0; i < kPanelRows; ++i) {
      a[i] = a_ + (top + std::min(i, rows - 1)) * row_step + first * term_step;
    }
    Floats sums[kPanelRows * kPanelVectors];
#pragma GCC unroll 24
    for (Floats& sum : sums) sum = Floats{};
    for (int64_t p = 0; p < depth; ++p) {
#pragma GCC unroll 24
      for (int i = 0; i < kPanelRows * kPanelVectors; ++i) {
        sums[i] =
            _mm512_fmadd_ps(_mm512_set1_ps(a[i / kPanelVectors][p * term_step]),
                            panel_[p][i % kPanelVectors], sums[i]);
      }
    }

    const auto alpha = static_cast<float>(g_.alpha);
    const auto beta = static_cast<float>(first == 0 ? g_.beta : 1);
    const int64_t pitch = g_.n;
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      const __mmask16 lanes = LanesOf(v);
      const Floats bias =
          first == 0 && bias_ != nullptr
              ? _mm512_maskz_loadu_ps(lanes, bias_ + v * kPanelLanes)
              : _mm512_setzero_ps();
      float* const c = c_ + top * pitch + v * kPanelLanes;
#pragma GCC unroll 6
      for (int i = 0; i < kPanelRows; ++i) {
        if (i >= rows) break;
        Floats total = alpha * sums[i * kPanelVectors + v] + bias;
        if (beta != 0) {
          total += beta * _mm512_maskz_loadu_ps(lanes, c + i * pitch);
        }
        _mm512_mask_storeu_ps(c + i * pitch, lanes, total);
      }
    }
  }

  const GemmConfig& g_;
  const float* const a_;
  const float* const b_;
  float* const c_;
  const float* const bias_;
  const int64_t columns_;
  alignas(64) Floats panel_[kPanelDepth][kPanelVectors];
};

}  // namespace

bool MultiplyByPanels(const GemmConfig& g, const GemmOperands& operands,
                      internal::ThreadPool* pool) {
  const int64_t panels = (g.n + kPanelWidth - 1) / kPanelWidth;
  const bool fills_panels = 8 * g.n >= 7 * panels * kPanelWidth;
  if (g.type != ElementType::kF32 || !fills_panels || g.m < kLeastPanelRows ||
      g.k == 0 || g.k > kMostPanelTerms || g.alpha == 0 ||
      (g.transpose_a && g.m * g.k > kMostTransposedElements) ||
      internal::BestVectorLevel() != VectorLevel::kAvx512) {
    return false;
  }
  // Rows are cut further if there would be too few pieces to share out evenly.
  const int64_t wanted = 4 * ThreadsOf(pool);
  const int64_t row_sets = (g.m + kPanelRows - 1) / kPanelRows;
  const int64_t bands = std::max(
      (g.m + kMostPieceRows - 1) / kMostPieceRows,
      std::min((wanted - 1) / (g.batch * panels) + 1, g.m / kLeastPanelRows));
  const Parts parts(g.batch * bands * panels,
                    1.0 * g.count_c() * g.k / kPanelProductsPerPart,
                    4 * wanted);
  parts.Run(pool, [&](int64_t, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t band = i / panels % bands;
      Piece(g, operands, i / panels / bands, i % panels * kPanelWidth)
          .Run(band * row_sets / bands * kPanelRows,
               std::min(g.m, (band + 1) * row_sets / bands * kPanelRows));
    }
  });
  return true;
}
#else
bool MultiplyByPanels(const GemmConfig&, const GemmOperands&,
                      internal::ThreadPool*) {
  return false;
}
#endif

}  // namespace sluice::cpu
