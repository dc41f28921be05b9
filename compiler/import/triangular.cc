// Lowers triangular solves and Cholesky factors, written to be short, not fast.

#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/products.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// The triangular operations work on [batch, rows, columns].
Tensor AsBatch(Tensor x) {
  const int64_t rows = x.dim(x.rank() - 2);
  const int64_t columns = x.dim(x.rank() - 1);
  return Convert(Reshape(x, {x.size() / (rows * columns), rows, columns}),
                 Widened(x.type()));
}

// The starts of a slice that begins at `i` along `axis`, and at 0 elsewhere.
Tensors StartsAt(Tensor i, int64_t axis) {
  Tensors starts(3, ScalarLike(i, 0));
  starts[axis] = i;
  return starts;
}

// Row or column `i` of each matrix.
Tensor Line(Tensor x, Tensor i, int64_t axis) {
  Dims sizes = x.dims();
  sizes[axis] = 1;
  return DynamicSlice(x, StartsAt(i, axis), sizes);
}

// A mask of the elements of `x` whose index along `axis` is below `i`.
Tensor Before(Tensor x, Tensor i, int64_t axis) {
  return Less(Iota(x.builder(), S32(x.dims()), axis), i);
}

Tensor Spread(Tensor x, const Dims& dims) {
  return Broadcast(x, dims, {0, 1, 2});
}

// Every case is turned into forward substitution in `lower * x = b`.
Tensors TriangularSolve(const Site& site) {
  constexpr int64_t kAsItIs = 1;
  constexpr int64_t kAdjoint = 3;
  if (site[0].size() == 0 || site[1].size() == 0) return {site[1]};
  const bool left = site.Integer("left_side") != 0;
  const int64_t transpose = site.Integer("transpose_a");
  const bool swaps = (transpose != kAsItIs) == left;
  const bool lower = (site.Integer("lower") != 0) != swaps;
  Tensor a = AsBatch(site[0]);
  Tensor b = AsBatch(site[1]);
  if (transpose == kAdjoint) a = Conjugate(a);
  if (swaps) a = SwapAxes(a, 1, 2);
  if (!left) b = SwapAxes(b, 1, 2);
  if (!lower) {
    a = Reverse(a, {1, 2});
    b = Reverse(b, {1});
  }
  Tensor x = Repeat(
      b.dim(1), {site.builder.Zeros(b.shape())},
      [&](Tensor i, const Tensors& state) -> Tensors {
        const Tensor row = Line(a, i, 1);
        Tensor solved = Line(b, i, 1) -
                        Dot(Select(Before(row, i, 2), row, ScalarLike(row, 0)),
                            state[0], b.type(), {{0}, {0}, {2}, {1}});
        if (site.Integer("unit_diagonal") == 0) {
          solved = solved / Spread(Line(row, i, 2), solved.dims());
        }
        return {DynamicUpdateSlice(state[0], solved, StartsAt(i, 1))};
      })[0];
  if (!lower) x = Reverse(x, {1});
  if (!left) x = SwapAxes(x, 1, 2);
  return {Convert(Reshape(x, site[1].dims()), site[1].type())};
}

// A matrix that is not positive definite gives NaN throughout.
Tensors Cholesky(const Site& site) {
  if (site[0].size() == 0) return {site[0]};
  Require(IsReal(PartOf(site[0].type())), "it takes only inexact numbers");
  const bool lower = site.Integer("lower") != 0;
  const Tensor a = lower ? AsBatch(site[0]) : SwapAxes(AsBatch(site[0]), 1, 2);
  const int64_t n = a.dim(1);
  const Tensor nan = ScalarLike(a, std::numeric_limits<double>::quiet_NaN());
  Tensor factor = Repeat(
      n, {site.builder.Zeros(a.shape())},
      [&](Tensor j, const Tensors& state) -> Tensors {
        const Tensor column =
            Line(a, j, 2) - Dot(state[0], Conjugate(Line(state[0], j, 1)),
                                a.type(), {{0}, {0}, {2}, {2}});
        const Tensor pivot = RealPart(Line(column, j, 1));
        const Tensor root =
            Select(Less(ScalarLike(pivot, 0), pivot),
                   Convert(Map(Function::kSqrt, {pivot}), a.type()), nan);
        return {
            DynamicUpdateSlice(state[0],
                               Select(Before(column, j, 1), ScalarLike(a, 0),
                                      column / Spread(root, column.dims())),
                               StartsAt(j, 2))};
      })[0];
  const Tensor corner = SliceAxis(SliceAxis(factor, 1, n - 1, 1), 2, n - 1, 1);
  factor = Select(Spread(Equal(corner, corner), a.dims()), factor, nan);
  if (!lower) factor = SwapAxes(factor, 1, 2);
  return {Convert(Reshape(factor, site[0].dims()), site[0].type())};
}

constexpr Lowering kTriangularLowerings[] = {
    {"cholesky_v1", "lower", Cholesky},
    {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal",
     TriangularSolve},
};

}  // namespace

absl::Span<const Lowering> TriangularLowerings() {
  return kTriangularLowerings;
}

}  // namespace sluice::compiler
