// Lowers Fourier transforms. It is written to be short, not fast.

#include <cmath>
#include <cstdint>
#include <iterator>
#include <numbers>

#include "absl/types/span.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// exp(sign * 2 pi i * j * k / n), for j below `rows` and k below `columns`.
Tensor Roots(Builder& builder, int64_t n, int sign, int64_t rows,
             int64_t columns) {
  const Shape shape(kS64, {rows, columns});
  const Tensor turns = Iota(builder, shape, 0) * Iota(builder, shape, 1) %
                       Scalar(builder, kS64, n);
  const Tensor angle = Convert(turns, kF64) *
                       Scalar(builder, kF64, sign * 2 * std::numbers::pi / n);
  return MakeComplex(Map(Function::kCos, {angle}),
                     Map(Function::kSin, {angle}));
}

// Transforms the middle axis of [outer, n, inner], by Cooley and Tukey's
// method. A prime n costs its square.
Tensor Transform(Tensor x, int sign) {
  const int64_t outer = x.dim(0);
  const int64_t n = x.dim(1);
  const int64_t inner = x.dim(2);
  int64_t p = n <= 8 ? 1 : static_cast<int64_t>(std::sqrt(n));
  while (n % p != 0) --p;
  if (p == 1) {
    const Dims terms = {outer, n, n, inner};
    return Reduce(
        Function::kAdd,
        Broadcast(x, terms, {0, 2, 3}) *
            Broadcast(Roots(x.builder(), n, sign, n, n), terms, {1, 2}),
        {2});
  }
  const int64_t q = n / p;
  const Dims split = {outer, p, q, inner};
  x = Reshape(Transform(Reshape(x, {outer, p, q * inner}), sign), split);
  x = x * Broadcast(Roots(x.builder(), n, sign, p, q), split, {1, 2});
  x = Reshape(Transform(Reshape(x, {outer * p, q, inner}), sign), split);
  return Reshape(SwapAxes(x, 1, 2), {outer, n, inner});
}

// It works in c128 whatever the type.
Tensors Fft(const Site& site) {
  enum Kind : uint8_t { kForward, kInverse, kFromReal, kToReal };
  const int64_t kind = site.Integer("fft_type");
  const Dims lengths = site.Integers("fft_length");
  const bool inverse = kind == kInverse || kind == kToReal;
  Tensor x = Convert(site[0], kC128);
  if (x.size() == 0 || site.shapes.at(0).element_count() == 0) {
    return {site.builder.Zeros(site.shapes.at(0))};
  }
  const int64_t last = x.rank() - 1;
  for (const int64_t axis : Range(x.rank() - std::ssize(lengths), x.rank())) {
    if (axis == last && kind == kToReal) {
      // The missing half mirrors the given one.
      const Tensor mirrored =
          SliceAxis(x, last, 1, lengths.back() - x.dim(last));
      x = Concatenate({x, Conjugate(Reverse(mirrored, {last}))}, last);
    }
    const Dims dims = x.dims();
    const int64_t outer = Product(Pick(dims, Range(0, axis)));
    const int64_t n = x.dim(axis);
    x = Reshape(Transform(Reshape(x, {outer, n, x.size() / outer / n}),
                          inverse ? 1 : -1),
                dims);
  }
  if (kind == kFromReal) x = SliceAxis(x, last, 0, x.dim(last) / 2 + 1);
  if (inverse) {
    const Tensor count = Scalar(site.builder, kF64, Product(lengths));
    x = MakeComplex(RealPart(x) / count, ImaginaryPart(x) / count);
  }
  return {Convert(x, site.type())};
}

constexpr Lowering kFftLowerings[] = {
    {"fft_v1", "fft_length fft_type", Fft},
};

}  // namespace

absl::Span<const Lowering> FftLowerings() { return kFftLowerings; }

}  // namespace sluice::compiler
