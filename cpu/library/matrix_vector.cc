#include "sluice/cpu/library/matrix_vector.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"
#include "sluice/runtime/ops/array_op_math.h"
#include "sluice/runtime/ops/number_codecs.h"

namespace sluice::cpu {
namespace {

using internal::GemmConfig;
using internal::GemmOperands;

constexpr int64_t kLeastStreamedBytes = 1 << 20;
constexpr int64_t kLeastStreamedSide = 192;

// Beyond this, a chain of additions would be more than a few hundred long.
constexpr int64_t kMostStreamedTerms = 1 << 14;

// Where the rows are added up, each band of them has totals of its own, on the
// stack. A matrix that is too wide for the least number of bands is better cut
// by columns anyway.
constexpr int64_t kBandTotalsBytes = 256 << 10;
constexpr int64_t kLeastRoomForBands = 8;
constexpr int64_t kMostBands = 16;
constexpr int64_t kLeastBandRows = 96;

// Whether each result is one stored row times the vector.
bool RowsGiveResults(const GemmConfig& g) {
  return g.n == 1 ? !g.transpose_a : g.transpose_b;
}

template <typename T>
struct StreamedProduct {
  StreamedProduct(const GemmConfig& config, const GemmOperands& operands)
      : g(config),
        matrix(static_cast<const T*>(g.n == 1 ? operands.a : operands.b)),
        vector(static_cast<const T*>(g.n == 1 ? operands.b : operands.a)),
        bias(static_cast<const T*>(operands.bias)),
        results(static_cast<T*>(operands.c)),
        count(g.m * g.n) {}

  void SetResult(int64_t i, T sum) const {
    results[i] = static_cast<T>(g.alpha) * sum +
                 internal::Addend<internal::PlainCodec<T>>(
                     g.beta, results + i, bias, g.n == 1 ? 0 : i);
  }

  const GemmConfig& g;
  const T* matrix;
  const T* vector;
  const T* bias;
  T* results;
  int64_t count;  // Of the results.
};

template <typename V, typename T>
T RowTimesVector(const T* row, const T* vector, int64_t length) {
  constexpr int kLanes = kLanesOf<V>;
  constexpr int kChains = 4;
  V sums[kChains] = {};
  int64_t i = 0;
  for (; i + kChains * kLanes <= length; i += kChains * kLanes) {
#pragma GCC unroll 4
    for (int j = 0; j < kChains; ++j) {
      sums[j] += LoadVector<V>(row + i + j * kLanes) *
                 LoadVector<V>(vector + i + j * kLanes);
    }
  }
  V all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; i + kLanes <= length; i += kLanes) {
    all += LoadVector<V>(row + i) * LoadVector<V>(vector + i);
  }
#pragma GCC unroll 4
  for (int left = kLanes; left > 1; left /= 2) {
    V halves[2];
    Unzip(all, all, halves);
    all = halves[0] + halves[1];
  }
  T total = all[0];
  for (; i < length; ++i) total += row[i] * vector[i];
  return total;
}

template <typename T>
void MultiplyEachRow(const StreamedProduct<T>& p, internal::ThreadPool* pool) {
  const int64_t most = 4 * ThreadsOf(pool);
  Parts(p.count, most, most)
      .Run(pool, [&](int64_t, int64_t begin, int64_t end) {
        WithVectors<T>(internal::BestVectorLevel(), [&]<typename V> {
          for (int64_t i = begin; i < end; ++i) {
            p.SetResult(
                i, RowTimesVector<V>(p.matrix + i * p.g.k, p.vector, p.g.k));
          }
        });
      });
}

// It takes a row from each quarter of the band at a time, which makes four long
// stretches and a quarter as many passes over the totals.
template <typename T>
void AddUpBand(const T* __restrict rows, const T* __restrict weights,
               int64_t count, int64_t length, T* __restrict totals) {
  const int64_t quarter = count / 4;
  const int64_t apart = quarter * length;
  std::fill_n(totals, length, 0);
  for (int64_t i = 0; i < quarter; ++i) {
    const T* row = rows + i * length;
    const T* w = weights + i;
    for (int64_t j = 0; j < length; ++j) {
      totals[j] += w[0] * row[j] + w[quarter] * row[j + apart] +
                   w[2 * quarter] * row[j + 2 * apart] +
                   w[3 * quarter] * row[j + 3 * apart];
    }
  }
  for (int64_t i = 4 * quarter; i < count; ++i) {
    for (int64_t j = 0; j < length; ++j) {
      totals[j] += weights[i] * rows[i * length + j];
    }
  }
}

template <typename T>
[[gnu::noinline]] void AddUpRows(const StreamedProduct<T>& p,
                                 internal::ThreadPool* pool) {
  alignas(64) std::array<T, kBandTotalsBytes / sizeof(T)> totals;
  const int64_t n = p.count;
  const Parts bands(p.g.k, 1.0 * p.g.k / kLeastBandRows,
                    std::min(kMostBands, std::ssize(totals) / n));
  bands.Run(pool, [&](int64_t band, int64_t begin, int64_t end) {
    WithVectors<T>(internal::BestVectorLevel(), [&]<typename> {
      AddUpBand(p.matrix + begin * n, p.vector + begin, end - begin, n,
                &totals[band * n]);
    });
  });
  for (int64_t band = 1; band < bands.count(); ++band) {
    for (int64_t j = 0; j < n; ++j) totals[j] += totals[band * n + j];
  }
  for (int64_t j = 0; j < n; ++j) p.SetResult(j, totals[j]);
}

template <typename T>
void StreamAs(const GemmConfig& g, const GemmOperands& operands,
              internal::ThreadPool* pool) {
  (RowsGiveResults(g) ? MultiplyEachRow<T> : AddUpRows<T>)({g, operands}, pool);
}

}  // namespace

bool StreamsMatrix(const GemmConfig& g) {
  if ((g.type != ElementType::kF32 && g.type != ElementType::kF64) ||
      g.batch != 1 || std::min(g.m, g.n) != 1 || g.k < kLeastStreamedSide ||
      g.k > kMostStreamedTerms) {
    return false;
  }
  const int64_t result_bytes = g.m * g.n * HostByteWidth(g.type);
  return result_bytes * g.k >= kLeastStreamedBytes &&
         (RowsGiveResults(g) ||
          (g.m * g.n >= kLeastStreamedSide &&
           result_bytes * kLeastRoomForBands <= kBandTotalsBytes));
}

void StreamMatrix(const GemmConfig& config, const GemmOperands& operands,
                  internal::ThreadPool* pool) {
  (config.type == ElementType::kF64 ? StreamAs<double>
                                    : StreamAs<float>)(config, operands, pool);
}

}  // namespace sluice::cpu
