#include "sluice/compiler/ir/products.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/routines.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// A product of bytes with a shorter side than this is bound by memory, and
// gains more from fusing than from the library.
constexpr int64_t kLeastByteSide = 4;

// Up to this many terms, no sum of products of bytes overflows an s32.
constexpr int64_t kMostExactByteTerms = INT32_MAX / (255 * 255);

// Arranges a factor as [batch, outer, inner], or as [batch, inner, outer] if
// that is less work. The flag says that it is the second.
std::pair<Tensor, bool> AsMatrices(Tensor x, const Dims& batch,
                                   const Dims& outer, const Dims& inner) {
  const auto arrange = [&](const Dims& rows, const Dims& columns) {
    const auto size = [&](const Dims& axes) {
      return Product(Pick(x.dims(), axes));
    };
    const Dims matrix = {size(rows), size(columns)};
    return Reshape(Transpose(x, Join(Join(batch, rows), columns)),
                   size(batch) == 1 ? matrix : Join({size(batch)}, matrix));
  };
  // How hard it is to make: no work, a copy of rows, or a transposition.
  const auto effort = [](Tensor arranged) {
    if (arranged.node->Is<ReshapeOp>()) arranged = arranged.node->operands[0];
    const Node& node = *arranged.node;
    if (!node.Is<ViewOp>() || ContiguousStart(node)) return 0;
    for (int i = arranged.rank(); i-- > 0;) {
      if (arranged.dim(i) == 1) continue;
      return node.As<ViewOp>().map.axes[i] == node.operands[0].rank() - 1 ? 1
                                                                          : 2;
    }
    return 0;
  };
  const Tensor plain = arrange(outer, inner);
  const Tensor transposed = arrange(inner, outer);
  if (effort(transposed) < effort(plain)) return {transposed, true};
  return {plain, false};
}

bool FitsInByte(ElementType type) {
  return IsInteger(type) && BitWidth(type) <= 8;
}

// Multiplies matrices of such integers, or batches of them, into s32. The
// library takes only s8. So a u8 has 128 taken off, and the product gets back
// 128 times the totals of the other factor.
Tensor MultiplyBytes(Tensor a, Tensor b, bool transpose_b) {
  const auto as_s8 = [](Tensor x) {
    return x.type() == kU8 ? BitCast(x ^ ScalarLike(x, 128), kS8)
                           : Convert(x, kS8);
  };
  Tensor product = CallRoutine(routine::IntegerProduct{transpose_b},
                               {as_s8(a), as_s8(b)})[0];
  const int64_t last = product.rank() - 1;
  const auto restore = [&](Tensor other, int64_t summed, int64_t repeated) {
    const Tensor totals =
        Reduce(Function::kAdd, Convert(other, kS32), {summed});
    product =
        product + Broadcast(totals * ScalarLike(totals, 128), product.dims(),
                            OtherAxes(last + 1, {repeated}));
  };
  if (a.type() == kU8) restore(b, transpose_b ? last : last - 1, last - 1);
  if (b.type() == kU8) restore(as_s8(a), last, last);
  return product;
}

}  // namespace

Tensor Dot(Tensor a, Tensor b, ElementType type, const DotOptions& options) {
  const auto& [a_batch, b_batch, a_summed, b_summed, precision] = options;
  const Dims a_kept = OtherAxes(a.rank(), Join(a_batch, a_summed));
  const Dims b_kept = OtherAxes(b.rank(), Join(b_batch, b_summed));
  const Dims batch = Pick(a.dims(), a_batch);
  const Dims summed = Pick(a.dims(), a_summed);
  Require(
      batch == Pick(b.dims(), b_batch) && summed == Pick(b.dims(), b_summed),
      "the dimensions of the factors do not match");
  const Dims rows = Pick(a.dims(), a_kept);
  const Dims columns = Pick(b.dims(), b_kept);
  const Dims dims = Join(Join(batch, rows), columns);
  if (a.size() == 0 || b.size() == 0) return a.builder().Zeros({type, dims});

  if (IsComplex(type)) {
    const auto dot = [&](Tensor x, Tensor y) {
      return Dot(x, y, PartOf(type), options);
    };
    return MakeComplex(
        dot(RealPart(a), RealPart(b)) - dot(ImaginaryPart(a), ImaginaryPart(b)),
        dot(RealPart(a), ImaginaryPart(b)) +
            dot(ImaginaryPart(a), RealPart(b)));
  }

  const int64_t count = Product(batch);
  const int64_t m = Product(rows);
  const int64_t n = Product(columns);
  const int64_t k = Product(summed);
  if (IsInteger(type) && FitsInByte(a.type()) && FitsInByte(b.type()) &&
      (BitWidth(type) <= 32 || k <= kMostExactByteTerms) &&
      std::min({m, n, k}) >= kLeastByteSide &&
      std::max({m, n, k}) <= INT32_MAX) {
    auto [left, transpose_a] = AsMatrices(a, a_batch, a_kept, a_summed);
    if (transpose_a) left = SwapAxes(left, left.rank() - 2, left.rank() - 1);
    const auto [right, transpose_b] = AsMatrices(b, b_batch, b_summed, b_kept);
    return Convert(Reshape(MultiplyBytes(left, right, transpose_b), dims),
                   type);
  }

  // Products of a batch of vectors are too small for the library, and bound by
  // memory, so they gain more from fusing.
  const bool uses_gemm = IsReal(type) && k > 1 && m * n > 1 &&
                         (count == 1 || (m > 1 && n > 1)) &&
                         std::max({count, m, n, k}) <= INT32_MAX;
  const bool keeps_16_bits = uses_gemm && a.type() == b.type() &&
                             BitWidth(a.type()) == 16 && IsReal(a.type()) &&
                             (type == a.type() || type == kF32);
  ElementType sums = keeps_16_bits ? type : Widened(type);
  if (IsReal(type) && (a.type() == kF64 || b.type() == kF64)) sums = kF64;
  if (!keeps_16_bits) {
    a = Convert(a, sums);
    b = Convert(b, sums);
  }

  if (uses_gemm) {
    const auto [left, transpose_a] = AsMatrices(a, a_batch, a_kept, a_summed);
    const auto [right, transpose_b] = AsMatrices(b, b_batch, b_summed, b_kept);
    const Tensor product = a.builder().AddOne(
        {.op = GemmOp{transpose_a, transpose_b, precision},
         .operands = {left, right},
         .shapes = {Shape(sums, count == 1 ? Dims{m, n} : Dims{count, m, n})}});
    return Convert(Reshape(product, dims), type);
  }

  // Any other product is a reduction over an array of all the terms, which
  // fuses. The sum runs innermost if the larger factor is stored that way.
  const bool sum_last = a.size() > b.size() ? Contains(a_summed, a.rank() - 1)
                                            : Contains(b_summed, b.rank() - 1);
  const int64_t k_axis = sum_last ? 3 : n > 1 ? 2 : 1;
  Dims terms = {count, m, n};
  terms.insert(terms.begin() + k_axis, k);
  const auto spread = [&](Tensor x, const Dims& order, int64_t size,
                          int64_t axis) {
    return Broadcast(Reshape(Transpose(x, order), {count, size, k}), terms,
                     {0, axis < k_axis ? axis : axis + 1, k_axis});
  };
  const Tensor products =
      spread(a, Join(Join(a_batch, a_kept), a_summed), m, 1) *
      spread(b, Join(Join(b_batch, b_kept), b_summed), n, 2);
  return Convert(Reshape(Reduce(Function::kAdd, products, {k_axis}), dims),
                 type);
}

}  // namespace sluice::compiler
