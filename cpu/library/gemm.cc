#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "sluice/cpu/blas/blas.h"
#include "sluice/cpu/library/library.h"
#include "sluice/cpu/library/matrix_vector.h"
#include "sluice/cpu/library/panel_product.h"
#include "sluice/cpu/library/parallel.h"
#include "sluice/runtime/ops/array_op_math.h"
#include "sluice/runtime/ops/number_codecs.h"

namespace sluice::cpu {
namespace {

using internal::GemmConfig;
using internal::GemmOperands;
using internal::PlainCodec;

constexpr double kProductsPerPart = 1e6;

// Parts start on multiples of this, so that they fill whole vectors.
constexpr int64_t kBand = 16;

// The side of the blocks that are on the stack.
constexpr int64_t kTile = 128;

// How the sum over k is cut up, so that no chain of additions is long. The BLAS
// gets a slab at a time, and adds its total to the result. After a run of
// slabs, that total moves to a LongSum.
struct Depths {
  int64_t slab;
  int64_t run;
};

// The BLAS may add up all of a thin product's slab in one chain. It cuts a
// broad one's into a few hundred terms by itself, and is faster on more. It
// spreads a matrix's row times a vector over the lanes of its registers.
constexpr int64_t kBroadSide = 64;
constexpr Depths kThinDepths = {.slab = 256, .run = 32 * 256};
constexpr Depths kBroadDepths = {.slab = 768, .run = 96 * 768};
constexpr Depths kRowDepths = {.slab = 4096, .run = 32 * 4096};
constexpr Depths kWidenedDepths = {.slab = kTile, .run = 32 * kTile};

// A rectangle of one of the batch's results, and the operands from there on.
template <typename In, typename Out>
struct Block {
  using Wide = typename Out::Wide;

  // The part from row i and column j on.
  Block From(int64_t i, int64_t j, int64_t most_rows,
             int64_t most_columns) const {
    const int64_t one = g.k > 0;  // Empty factors may be null.
    return {g,
            a + i * (g.transpose_a ? one : g.k),
            b + j * (g.transpose_b ? g.k : one),
            c + i * g.n + j,
            bias == nullptr ? nullptr : bias + j,
            std::min(rows - i, most_rows),
            std::min(columns - j, most_columns)};
  }

  void WriteAddend(Wide* to, int64_t pitch) const {
    const auto beta = static_cast<Wide>(g.beta);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        to[i * pitch + j] =
            internal::Addend<Out>(beta, c + i * g.n + j, bias, j);
      }
    }
  }

  const GemmConfig& g;
  const typename In::Stored* a;
  const typename In::Stored* b;
  typename Out::Stored* c;
  const typename Out::Stored* bias;
  int64_t rows;
  int64_t columns;
};

// Copies `outer` by `inner` elements of a factor, where `inner` runs along k.
// Returns the copy's pitch; its rows are still the stored ones.
template <typename In>
int64_t Widen(const uint16_t* from, int64_t pitch, bool rows_run_along_k,
              int64_t first, int64_t outer, int64_t inner, float* to) {
  const int64_t rows = rows_run_along_k ? outer : inner;
  const int64_t length = rows_run_along_k ? inner : outer;
  from += rows_run_along_k ? first : first * pitch;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < length; ++j) {
      to[i * length + j] = In::Widen(from[i * pitch + j]);
    }
  }
  return length;
}

template <typename In>
constexpr bool kIsWidened =
    !std::is_same_v<typename In::Stored, typename In::Wide>;

template <typename In>
Depths DepthsOf(const GemmConfig& g) {
  if (kIsWidened<In>) return kWidenedDepths;
  if (g.n == 1 ? !g.transpose_a : g.m == 1 && g.transpose_b) return kRowDepths;
  return std::min(g.m, g.n) < kBroadSide ? kThinDepths : kBroadDepths;
}

// Sets `to` to beta times itself, plus the products of the run that starts at
// `first`. Factors that are widened must be at most a tile.
template <typename In, typename Out, typename Wide>
void MultiplyRun(const Block<In, Out>& block, int64_t first, Wide beta,
                 Wide* to, int64_t pitch) {
  const GemmConfig& g = block.g;
  const auto [slab, run] = DepthsOf<In>(g);
  const auto multiply = [&](int64_t depth, const Wide* a, int64_t lda,
                            const Wide* b, int64_t ldb) {
    SerialGemm(g.transpose_a, g.transpose_b, block.rows, block.columns, depth,
               static_cast<Wide>(g.alpha), a, lda, b, ldb,
               std::exchange(beta, 1), to, pitch);
  };
  if (g.k == 0) return multiply(0, nullptr, g.lda(), nullptr, g.ldb());
  for (int64_t p = first; p < std::min(g.k, first + run); p += slab) {
    const int64_t depth = std::min(slab, g.k - p);
    if constexpr (kIsWidened<In>) {
      alignas(64) std::array<float, kTile * kTile> a, b;
      const int64_t lda = Widen<In>(block.a, g.lda(), !g.transpose_a, p,
                                    block.rows, depth, a.data());
      const int64_t ldb = Widen<In>(block.b, g.ldb(), g.transpose_b, p,
                                    block.columns, depth, b.data());
      multiply(depth, a.data(), lda, b.data(), ldb);
    } else {
      multiply(depth, block.a + p * (g.transpose_a ? g.lda() : 1), g.lda(),
               block.b + p * (g.transpose_b ? 1 : g.ldb()), g.ldb());
    }
  }
}

// Adds every run but the first to `sums`. It is apart so that only long
// products need its stack.
template <typename In, typename Out, typename Wide>
[[gnu::noinline]] void AddLaterRuns(const Block<In, Out>& tile, Wide* sums) {
  using LongSum = internal::LongSum<Wide>;
  const int64_t count = tile.rows * tile.columns;
  const int64_t run = DepthsOf<In>(tile.g).run;
  std::array<LongSum, kTile * kTile> totals;
  for (int64_t i = 0; i < count; ++i) totals[i] = {sums[i]};
  for (int64_t first = run; first < tile.g.k; first += run) {
    MultiplyRun(tile, first, Wide{0}, sums, tile.columns);
    for (int64_t i = 0; i < count; ++i) {
      totals[i] = totals[i] + LongSum{sums[i]};
    }
  }
  for (int64_t i = 0; i < count; ++i) sums[i] = totals[i].Rounded();
}

// The sums stay wide until the end, so a narrow result is rounded once.
template <typename In, typename Out>
[[gnu::noinline]] void MultiplyTile(const Block<In, Out>& tile) {
  using Wide = typename In::Wide;
  const GemmConfig& g = tile.g;
  alignas(64) std::array<Wide, kTile * kTile> sums;
  tile.WriteAddend(sums.data(), tile.columns);
  MultiplyRun(tile, 0, Wide{1}, sums.data(), tile.columns);
  if (g.k > DepthsOf<In>(g).run) AddLaterRuns(tile, sums.data());
  for (int64_t i = 0; i < tile.rows; ++i) {
    for (int64_t j = 0; j < tile.columns; ++j) {
      tile.c[i * g.n + j] = Out::Narrow(sums[i * tile.columns + j]);
    }
  }
}

template <typename In, typename Out>
void Multiply(const Block<In, Out>& block) {
  using Wide = typename In::Wide;
  const GemmConfig& g = block.g;
  if constexpr (!kIsWidened<In>) {
    if (g.k <= DepthsOf<In>(g).run) {
      if (g.has_bias) block.WriteAddend(block.c, g.n);
      return MultiplyRun(block, 0, static_cast<Wide>(g.has_bias ? 1 : g.beta),
                         block.c, g.n);
    }
  }
  for (int64_t i = 0; i < block.rows; i += kTile) {
    for (int64_t j = 0; j < block.columns; j += kTile) {
      MultiplyTile(block.From(i, j, kTile, kTile));
    }
  }
}

// Cuts each result into bands along its longer side, and shares out the bands
// of the whole batch.
template <typename In, typename Out = In>
void GemmAs(const GemmConfig& g, const GemmOperands& operands,
            internal::ThreadPool* pool) {
  const int64_t bands = (std::max(g.m, g.n) + kBand - 1) / kBand;
  const Parts parts(g.batch * bands,
                    1.0 * g.count_c() * (g.k + 1) / kProductsPerPart,
                    ThreadsOf(pool));
  parts.Run(pool, [&](int64_t, int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t i = begin / bands;
      const int64_t count = std::min(end, (i + 1) * bands) - begin;
      const int64_t first = begin % bands * kBand;
      const Block<In, Out> whole = {
          g,
          static_cast<const typename In::Stored*>(operands.a) +
              i * g.stride_a(),
          static_cast<const typename In::Stored*>(operands.b) +
              i * g.stride_b(),
          static_cast<typename Out::Stored*>(operands.c) + i * g.stride_c(),
          static_cast<const typename Out::Stored*>(operands.bias),
          g.m,
          g.n};
      Multiply(g.m >= g.n ? whole.From(first, 0, count * kBand, g.n)
                          : whole.From(0, first, g.m, count * kBand));
      begin += count;
    }
  });
}

}  // namespace

void Gemm(const GemmConfig& config, const GemmOperands& operands,
          internal::ThreadPool* pool) {
  if (StreamsMatrix(config)) return StreamMatrix(config, operands, pool);
  if (MultiplyByPanels(config, operands, pool)) return;
  using internal::Bf16Codec;
  using internal::F16Codec;
  using F32Codec = PlainCodec<float>;
  auto* run = GemmAs<F32Codec>;
  if (config.type == ElementType::kF64) {
    run = GemmAs<PlainCodec<double>>;
  } else if (config.type == ElementType::kF16) {
    run = config.widens ? &GemmAs<F16Codec, F32Codec> : &GemmAs<F16Codec>;
  } else if (config.type == ElementType::kBF16) {
    run = config.widens ? &GemmAs<Bf16Codec, F32Codec> : &GemmAs<Bf16Codec>;
  }
  run(config, operands, pool);
}

}  // namespace sluice::cpu
