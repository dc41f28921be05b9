// Products of bytes, with sums of 32 bits.
//
// Processors have instructions that multiply a group of neighbouring numbers in
// each 32-bit lane and add them up. So blocks of both factors are first packed
// into words that hold such a group of consecutive terms, and a few rows by a
// few vectors of sums are then kept in registers.

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"
#include "sluice/cpu/routines/routines.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace sluice::cpu {
namespace {

using internal::IntegerProductConfig;

constexpr double kByteProductsPerPart = 4e6;

// The rows whose sums are in registers together.
constexpr int kRowsAtOnce = 6;

// A packed block of `a` is this many rows of this many words. One of `b` has as
// many words in each column. Together they fit the second level of the cache.
constexpr int64_t kPackedRows = 44 * kRowsAtOnce;
constexpr int64_t kPackedWords = 256;

// Parts start on multiples of this many rows or columns.
constexpr int64_t kProductBand = 64;

// Each way of multiplying says how many terms a word holds, and what is added
// to the elements of `a` as they are packed. AddProducts multiplies one word of
// `a` by each word of `b`.
struct OneTerm {
  using V = Vector<uint32_t, 16>;
  static constexpr int kTerms = 1;
  static constexpr int kVectors = 2;
  static constexpr int kOffset = 0;

  static void AddProducts(uint32_t a, const V& b, V& sums) { sums += a * b; }
};

#ifdef __x86_64__
struct TwoTerms {
  using V = Vector<uint32_t, 32>;
  static constexpr int kTerms = 2;
  static constexpr int kVectors = 2;
  static constexpr int kOffset = 0;

  [[gnu::target("avx2")]] static void AddProducts(uint32_t a, const V& b,
                                                  V& sums) {
    sums += reinterpret_cast<V>(
        _mm256_madd_epi16(_mm256_set1_epi32(a), reinterpret_cast<__m256i>(b)));
  }
};

// The instruction takes one factor as unsigned.
struct FourTerms {
  using V = Vector<uint32_t, 64>;
  static constexpr int kTerms = 4;
  static constexpr int kVectors = 4;
  static constexpr int kOffset = 128;

  [[gnu::target("avx512f,avx512vnni")]] static void AddProducts(uint32_t a,
                                                                const V& b,
                                                                V& sums) {
    sums = reinterpret_cast<V>(_mm512_dpbusd_epi32(
        reinterpret_cast<__m512i>(sums), _mm512_set1_epi32(a),
        reinterpret_cast<__m512i>(b)));
  }
};
#endif

// A rectangle of one of the batch's products, and the factors from there on.
struct ProductPart {
  const IntegerProductConfig& config;
  const int8_t* a;
  const int8_t* b;
  uint32_t* c;
  int64_t rows;
  int64_t columns;
};

template <typename Way>
class PackedProduct {
 public:
  void Run(const ProductPart& part) {
    const IntegerProductConfig& g = part.config;
    for (int64_t i = 0; i < part.rows; i += kPackedRows) {
      const int64_t rows = std::min(kPackedRows, part.rows - i);
      for (int64_t p = 0; p < g.k; p += kPackedWords * Way::kTerms) {
        const int64_t depth = std::min(kPackedWords * Way::kTerms, g.k - p);
        words_ = (depth + Way::kTerms - 1) / Way::kTerms;
        for (int64_t row = 0; row < rows; ++row) {
          PackLine(part.a + (i + row) * g.k + p, depth, Way::kOffset, a_[row]);
        }
        for (int64_t j = 0; j < part.columns; j += kColumns) {
          const int64_t columns = std::min(kColumns, part.columns - j);
          if (g.transpose_b) {
            PackColumns(part.b + j * g.k + p, g.k, depth, columns);
          } else {
            PackRows(part.b + p * g.n + j, g.n, depth, columns);
          }
          MultiplyBlocks(rows, {part.c + i * g.n + j, g.n, columns, p > 0});
        }
      }
    }
  }

 private:
  using V = typename Way::V;
  using Term = std::conditional_t<
      Way::kTerms == 4, uint8_t,
      std::conditional_t<Way::kTerms == 2, uint16_t, uint32_t>>;
  static constexpr int kLanes = kLanesOf<V>;
  static constexpr int kVectors = Way::kVectors;
  static constexpr int64_t kColumns = kVectors * kLanes;
  using Line = Term[kPackedWords * Way::kTerms];

  struct Destination {
    uint32_t* data;
    int64_t pitch;
    int64_t columns;
    bool has_sums;  // Of earlier terms, to which these are added.
  };

  void PackLine(const int8_t* __restrict from, int64_t depth, int offset,
                Term* __restrict to) const {
    for (int64_t i = 0; i < depth; ++i) to[i] = from[i] + offset;
    for (int64_t i = depth; i < words_ * Way::kTerms; ++i) to[i] = 0;
  }

  // For a `b` whose columns are contiguous.
  void PackColumns(const int8_t* from, int64_t pitch, int64_t depth,
                   int64_t columns) {
    for (int v = 0; v < kVectors; ++v) {
      alignas(V) Line lines[kLanes];
      const int64_t whole = (words_ + kLanes - 1) / kLanes * kLanes;
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t column =
            std::min<int64_t>(v * kLanes + lane, columns - 1);
        StoreVector(lines[lane] + (whole - kLanes) * Way::kTerms, V{});
        PackLine(from + column * pitch, depth, 0, lines[lane]);
      }
      for (int64_t word = 0; word < words_; word += kLanes) {
        V square[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          square[i] = LoadVector<V>(lines[i] + word * Way::kTerms);
        }
        TransposeSquare(square);
        for (int i = 0; i < kLanes; ++i) b_[word + i][v] = square[i];
      }
    }
  }

  // For a `b` whose rows are contiguous.
  void PackRows(const int8_t* from, int64_t pitch, int64_t depth,
                int64_t columns) {
    for (int64_t word = 0; word < words_; ++word) {
      const int64_t first = word * Way::kTerms;
      if (columns == kColumns && first + Way::kTerms <= depth) {
        PackWord(from + first * pitch, pitch, word);
        continue;
      }
      int8_t padded[Way::kTerms * kColumns] = {};
      for (int64_t i = 0; i < Way::kTerms && first + i < depth; ++i) {
        std::memcpy(padded + i * kColumns, from + (first + i) * pitch, columns);
      }
      PackWord(padded, kColumns, word);
    }
  }

  void PackWord(const int8_t* __restrict from, int64_t pitch, int64_t word) {
    auto* __restrict to = reinterpret_cast<uint32_t*>(b_[word]);
#pragma GCC unroll 1
    for (int64_t j = 0; j < kColumns; ++j) {
      uint32_t terms = 0;
#pragma GCC unroll 4
      for (int i = 0; i < Way::kTerms; ++i) {
        terms |= uint32_t{static_cast<Term>(from[i * pitch + j])}
                 << 8 * sizeof(Term) * i;
      }
      to[j] = terms;
    }
  }

  void MultiplyBlocks(int64_t rows, const Destination& to) const {
    // What the offset in `a` adds to each column is taken off at the start.
    V start[kVectors] = {};
    if constexpr (Way::kOffset != 0) {
      for (int64_t word = 0; word < words_; ++word) {
        for (int v = 0; v < kVectors; ++v) {
          Way::AddProducts(Way::kOffset * 0x01010101U, b_[word][v], start[v]);
        }
      }
      for (V& sums : start) sums = -sums;
    }
    int64_t row = 0;
    for (; row + kRowsAtOnce <= rows; row += kRowsAtOnce) {
      MultiplyRows<kRowsAtOnce>(row, start, to);
    }
    for (; row + 2 <= rows; row += 2) MultiplyRows<2>(row, start, to);
    if (row < rows) MultiplyRows<1>(row, start, to);
  }

  template <int kRows>
  void MultiplyRows(int64_t first, const V* start, const Destination to) const {
    V sums[kRows * kVectors];
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = start[i % kVectors];
    for (int64_t word = 0; word < words_; ++word) {
#pragma GCC unroll 24
      for (int i = 0; i < kRows * kVectors; ++i) {
        const Term* terms = a_[first + i / kVectors] + word * Way::kTerms;
        Way::AddProducts(LoadVector<uint32_t>(terms), b_[word][i % kVectors],
                         sums[i]);
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int64_t column = i % kVectors * kLanes;
      if (column >= to.columns) continue;
      Deliver(sums[i], to.columns - column, to.has_sums,
              to.data + (first + i / kVectors) * to.pitch + column);
    }
  }

  static void Deliver(const V& sums, int64_t room, bool adds, uint32_t* to) {
    if (room >= kLanes) {
      return StoreVector(to, adds ? sums + LoadVector<V>(to) : sums);
    }
    uint32_t lanes[kLanes];
    StoreVector(lanes, sums);
    DeliverSome(lanes, room, adds, to);
  }

  [[gnu::noinline]] static void DeliverSome(const uint32_t* sums, int64_t count,
                                            bool adds, uint32_t* to) {
    for (int64_t i = 0; i < count; ++i) to[i] = sums[i] + (adds ? to[i] : 0);
  }

  V b_[kPackedWords][kVectors];
  Line a_[kPackedRows];
  int64_t words_ = 0;
};

[[gnu::flatten]] void MultiplyPortably(const ProductPart& part) {
  PackedProduct<OneTerm> product;
  product.Run(part);
}

#ifdef __x86_64__
[[gnu::flatten,
  gnu::target("avx2")]] void MultiplyWithAvx2(const ProductPart& part) {
  PackedProduct<TwoTerms> product;
  product.Run(part);
}

[[gnu::flatten, gnu::target("avx512f,avx512vl,avx512bw,avx512vnni")]] void
MultiplyWithVnni(const ProductPart& part) {
  PackedProduct<FourTerms> product;
  product.Run(part);
}
#endif

auto* MultiplyFor(VectorLevel level) {
#ifdef __x86_64__
  if (level == VectorLevel::kAvx512 && __builtin_cpu_supports("avx512vnni")) {
    return MultiplyWithVnni;
  }
  if (level != VectorLevel::kPortable) return MultiplyWithAvx2;
#endif
  return MultiplyPortably;
}

// Cuts each product into bands along its longer side, and shares out the bands
// of the whole batch.
void MultiplyBatch(const IntegerProductConfig& g, Processor on,
                   void* const* operands) {
  auto* const c = static_cast<uint32_t*>(operands[2]);
  if (g.k == 0) {
    std::fill_n(c, g.batch * g.m * g.n, 0);
    return;
  }
  auto* const multiply = MultiplyFor(on.level);
  const bool by_rows = g.m > g.n;
  const int64_t side = std::max(g.m, g.n);
  const int64_t bands = (side + kProductBand - 1) / kProductBand;
  const Parts parts(g.batch * bands,
                    (g.m + 16.0) * g.n * g.k * g.batch / kByteProductsPerPart,
                    2 * ThreadsOf(on.pool));
  parts.Run(on.pool, [&](int64_t, int64_t begin, int64_t end) {
    for (int64_t i = begin / bands; i * bands < end; ++i) {
      const int64_t first =
          std::max<int64_t>(begin - i * bands, 0) * kProductBand;
      const int64_t count =
          std::min((end - i * bands) * kProductBand, side) - first;
      const int64_t row = i * g.m + (by_rows ? first : 0);
      const int64_t column = by_rows ? 0 : first;
      multiply({g, static_cast<const int8_t*>(operands[0]) + row * g.k,
                static_cast<const int8_t*>(operands[1]) + i * g.k * g.n +
                    column * (g.transpose_b ? g.k : 1),
                c + row * g.n + column, by_rows ? count : g.m,
                by_rows ? g.n : count});
    }
  });
}

}  // namespace

HostRoutine PrepareOnHost(const IntegerProductConfig& config, Processor on) {
  return [=](void* const* operands) { MultiplyBatch(config, on, operands); };
}

}  // namespace sluice::cpu
