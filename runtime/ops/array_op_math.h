// What sorts, reductions and scans mean for each element. Every backend runs
// this same code, so they agree on order, NaN and signed zero.

#ifndef SLUICE_RUNTIME_OPS_ARRAY_OP_MATH_H_
#define SLUICE_RUNTIME_OPS_ARRAY_OP_MATH_H_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/ops/number_codecs.h"

namespace sluice::internal {

SLUICE_ANYWHERE uint64_t SignBit(NumberFormat format) {
  return uint64_t{1} << (8 * format.width - 1);
}

SLUICE_ANYWHERE uint64_t LoadBits(const void* data, int width, int64_t i) {
  if (width == 4) return static_cast<const uint32_t*>(data)[i];
  if (width == 8) return static_cast<const uint64_t*>(data)[i];
  if (width == 2) return static_cast<const uint16_t*>(data)[i];
  return static_cast<const uint8_t*>(data)[i];
}

// to[i] = from[j], for elements of 1 to 16 bytes.
SLUICE_ANYWHERE void MoveElement(void* to, int64_t i, const void* from,
                                 int64_t j, int width) {
  if (width == 4) {
    static_cast<uint32_t*>(to)[i] = static_cast<const uint32_t*>(from)[j];
  } else if (width == 2) {
    static_cast<uint16_t*>(to)[i] = static_cast<const uint16_t*>(from)[j];
  } else if (width == 1) {
    static_cast<uint8_t*>(to)[i] = static_cast<const uint8_t*>(from)[j];
  } else {
    const int words = width / 8;
    for (int w = 0; w < words; ++w) {
      static_cast<uint64_t*>(to)[i * words + w] =
          static_cast<const uint64_t*>(from)[j * words + w];
    }
  }
}

// An unsigned number of the key's width, by which the keys ascend. This is
// CUB's order: zeros are equal, and a NaN lies beyond the infinity of its sign.
// `Bits` is any unsigned type that can hold the key.
template <typename Bits>
SLUICE_ANYWHERE Bits SortCode(Bits key, NumberFormat format, bool descending) {
  using Kind = NumberFormat::Kind;
  const auto sign = static_cast<Bits>(SignBit(format));
  const Bits all = sign | (sign - 1);
  if (format.kind == Kind::kPred) {
    key = key != 0;
  } else if (format.kind == Kind::kSigned) {
    key ^= sign;
  } else if (format.kind != Kind::kUnsigned) {
    key = key > sign ? key ^ all : key | sign;
  }
  return descending ? key ^ all : key;
}

// Signed integers are added and multiplied as unsigned ones, and are compared
// as such with this bit flipped.
SLUICE_ANYWHERE uint64_t BitToFlip(NumberFormat format, Combiner combiner) {
  const bool compares =
      combiner == Combiner::kMinimum || combiner == Combiner::kMaximum;
  return compares && format.kind == NumberFormat::Kind::kSigned
             ? SignBit(format)
             : 0;
}

template <typename Wide>
SLUICE_ANYWHERE Wide Flip(Wide x, uint64_t bit) {
  if constexpr (std::is_integral_v<Wide>) x ^= static_cast<Wide>(bit);
  return x;
}

// A sum of floats or doubles with twice their digits, so that even 2^31 terms
// can be added one after another. `LongSum<Real>{x}` is the sum of x alone.
template <typename Real>
struct LongSum;

template <>
struct LongSum<float> {
  SLUICE_ANYWHERE LongSum operator+(LongSum other) const {
    return {sum + other.sum};
  }
  SLUICE_ANYWHERE float Rounded() const { return static_cast<float>(sum); }

  double sum;
};

template <>
struct LongSum<double> {
  // Knuth's two-sum finds exactly what the addition rounds away.
  SLUICE_ANYWHERE LongSum operator+(LongSum other) const {
    const double both = sum + other.sum;
    const double taken = both - sum;
    const double dropped = (sum - (both - taken)) + (other.sum - taken);
    return {both, lost + (other.lost + dropped)};
  }
  // Once the sum is infinite, `lost` is NaN and means nothing.
  SLUICE_ANYWHERE double Rounded() const {
    // NOLINTNEXTLINE(misc-redundant-expression)
    return lost == lost ? sum + lost : sum;
  }

  double sum;
  double lost;
};

// Stores reals as `Codec` does, but computes with long sums.
template <typename Codec>
struct LongSumCodec {
  using Stored = typename Codec::Stored;
  using Wide = LongSum<typename Codec::Wide>;

  static SLUICE_ANYWHERE Wide Widen(Stored x) { return {Codec::Widen(x)}; }
  static SLUICE_ANYWHERE Stored Narrow(Wide x) {
    return Codec::Narrow(x.Rounded());
  }
};

template <typename Wide>
  requires std::is_class_v<Wide>
SLUICE_ANYWHERE Wide Identity(Combiner) {
  return {};
}

template <typename Real>
SLUICE_ANYWHERE LongSum<Real> Combine(Combiner, LongSum<Real> a,
                                      LongSum<Real> b) {
  return a + b;
}

template <typename Wide>
SLUICE_ANYWHERE Wide Identity(Combiner combiner) {
  using Limits = std::numeric_limits<Wide>;
  if (combiner == Combiner::kSum) return 0;
  if (combiner == Combiner::kProduct) return 1;
  if constexpr (std::is_integral_v<Wide>) {
    return combiner == Combiner::kMinimum ? Limits::max() : 0;
  } else {
    return combiner == Combiner::kMinimum ? Limits::infinity()
                                          : -Limits::infinity();
  }
}

// The order of a minimum's or a maximum's operands changes no bit of it: any
// NaN gives the one quiet NaN, and -0 is less than +0.
template <typename Wide>
SLUICE_ANYWHERE Wide Combine(Combiner combiner, Wide a, Wide b) {
  if (combiner == Combiner::kSum) return a + b;
  if (combiner == Combiner::kProduct) return a * b;
  const bool least = combiner == Combiner::kMinimum;
  const Wide one_way = (least ? a < b : a > b) ? a : b;
  if constexpr (std::is_integral_v<Wide>) {
    return one_way;
  } else {
    using Bits = std::conditional_t<sizeof(Wide) == 4, uint32_t, uint64_t>;
    const auto x = BitCast<Bits>(one_way);
    const auto y = BitCast<Bits>((least ? b < a : b > a) ? b : a);
    const Wide both = BitCast<Wide>(least ? x | y : x & y);
    // NOLINTNEXTLINE(misc-redundant-expression)
    return (a != a) | (b != b) ? std::numeric_limits<Wide>::quiet_NaN() : both;
  }
}

struct Segment {
  int64_t begin;
  int64_t end;
};

// What output i of a reduction covers. Whatever the offsets hold, it lies
// within the input.
SLUICE_ANYWHERE Segment SegmentOf(const ArrayOpConfig& config,
                                  const void* offsets, int64_t i) {
  const int64_t length = config.length;
  if (config.offset_width == 0) return {i * length, (i + 1) * length};
  const auto read = [&](int64_t j, int64_t least) {
    const int64_t offset = config.offset_width == 4
                               ? static_cast<const int32_t*>(offsets)[j]
                               : static_cast<const int64_t*>(offsets)[j];
    return offset < least ? least : offset > length ? length : offset;
  };
  const int64_t begin = read(i, 0);
  return {begin, read(i + 1, begin)};
}

// One element of beta * c + bias. `bias` may be null.
template <typename Codec>
SLUICE_ANYWHERE typename Codec::Wide Addend(typename Codec::Wide beta,
                                            const typename Codec::Stored* c,
                                            const typename Codec::Stored* bias,
                                            int64_t column) {
  const typename Codec::Wide scaled = beta == 0 ? 0 : beta * Codec::Widen(*c);
  return bias == nullptr ? scaled : scaled + Codec::Widen(bias[column]);
}

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_ARRAY_OP_MATH_H_
