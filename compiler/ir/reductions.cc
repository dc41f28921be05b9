#include "sluice/compiler/ir/reductions.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// A generated kernel gives each result to one thread or warp. So a few long
// rows go to the library, although nothing fuses into that.
constexpr int64_t kLongRow = 1 << 15;
constexpr int64_t kFewRows = 16;

Tensor Identity(Function monoid, Builder& builder, ElementType type) {
  if (monoid == Function::kMultiply) return Scalar(builder, type, 1);
  const bool greatest =
      monoid == Function::kMinimum || monoid == Function::kAnd;
  if (monoid != Function::kMaximum && !greatest)
    return Scalar(builder, type, 0);
  if (type == kPred) return Scalar(builder, type, greatest ? 1 : 0);
  if (IsReal(type)) {
    const double infinity = std::numeric_limits<double>::infinity();
    return Scalar(builder, type, greatest ? infinity : -infinity);
  }
  std::string bytes(HostByteWidth(type), greatest ? '\xff' : '\0');
  if (IsPacked(type)) {
    const int values = 1 << BitWidth(type);
    const int least = IsSigned(type) ? -values / 2 : 0;
    if (IsSigned(type) && monoid == Function::kAnd)
      return Scalar(builder, type, -1);
    return Scalar(builder, type, greatest ? least + values - 1 : least);
  }
  if (IsSigned(type) && monoid != Function::kAnd) bytes.back() ^= '\x80';
  return builder.Constant(Shape(type, {}), std::move(bytes));
}

// The library's name for the reduction, if it can do it on `x`.
std::optional<Reduction> LibraryReduction(Function monoid, Tensor x) {
  if (x.size() > INT32_MAX || IsComplex(x.type()) || x.type() == kPred) {
    return std::nullopt;
  }
  if (monoid == Function::kAdd) return Reduction::kSum;
  if (monoid == Function::kMultiply) return Reduction::kProduct;
  if (monoid == Function::kMinimum) return Reduction::kMinimum;
  if (monoid == Function::kMaximum) return Reduction::kMaximum;
  return std::nullopt;
}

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

}  // namespace

void ExpectCombiner(const Graph& graph, size_t results) {
  ExpectScalarFunction(graph);
  Require(results > 0 && graph.results.size() == results &&
              graph.parameters.size() == 2 * results,
          "its body has the wrong number of arguments or results");
  for (size_t i = 0; i < 2 * results; ++i) {
    Require(graph.parameters[i].type() == graph.results[i % results].type(),
            "its body does not return the types that it takes");
  }
}

std::optional<Function> MonoidOf(const Graph& combiner) {
  if (combiner.results.size() != 1) return std::nullopt;
  const Node& node = *combiner.results[0].node;
  if (!node.Is<MapOp>() ||
      !std::ranges::is_permutation(node.operands, combiner.parameters)) {
    return std::nullopt;
  }
  const Function function = node.As<MapOp>().function;
  // Complex numbers have no least or greatest value to start from.
  const bool is_monoid =
      IsComplex(node.shapes[0].element_type())
          ? function == Function::kAdd || function == Function::kMultiply
          : IsMonoid(function);
  return is_monoid ? std::optional(function) : std::nullopt;
}

Tensor Reduce(Function monoid, Tensor x, const Dims& axes) {
  const Dims kept = OtherAxes(x.rank(), axes);
  const Dims dims = Pick(x.dims(), kept);
  const int64_t rows = Product(dims);
  if (rows == x.size()) return Reshape(x, dims);
  const Tensor wide = Convert(x, Widened(x.type()));
  Node node = {.shapes = {Shape(wide.type(), dims)}};
  const std::optional<Reduction> library = LibraryReduction(monoid, x);
  if (library && rows > 0 && rows <= kFewRows && x.size() >= rows * kLongRow) {
    node.op = ReduceRowsOp{*library};
    node.operands = {
        Reshape(Transpose(wide, Join(kept, OtherAxes(x.rank(), kept))),
                {rows, x.size() / rows})};
  } else {
    const Tensor identity = Identity(monoid, x.builder(), wide.type());
    if (x.size() == 0) return Broadcast(Convert(identity, x.type()), dims, {});
    node.op = ReduceOp{axes, monoid};
    node.operands = {wide, identity};
  }
  return Convert(x.builder().AddOne(std::move(node)), x.type());
}

bool IsIdentity(Function monoid, Tensor x) {
  if (!x.is_splat() || x.rank() != 0) return false;
  const Tensor identity = Identity(monoid, x.builder(), x.type());
  return identity.is_splat() && identity.bytes() == x.bytes();
}

Tensors Reduce(const std::shared_ptr<Graph>& combiner, Tensors arrays,
               const Tensors& initial, const Dims& axes) {
  const size_t count = arrays.size();
  ExpectCombiner(*combiner, count);
  const Dims all = arrays[0].dims();
  const Dims dims = Pick(all, OtherAxes(arrays[0].rank(), axes));
  Tensors starts;
  for (size_t i = 0; i < count; ++i) {
    Require(arrays[i].dims() == all && initial.at(i).rank() == 0,
            "the operands of a reduction do not go together");
    const ElementType type = combiner->results[i].type();
    arrays[i] = Convert(arrays[i], type);
    starts.push_back(Convert(initial[i], type));
  }
  if (arrays[0].size() == 0) {
    for (Tensor& start : starts) start = Broadcast(start, dims, {});
    return starts;
  }
  if (const std::optional<Function> monoid = MonoidOf(*combiner)) {
    const Tensor total = Reduce(*monoid, arrays[0], axes);
    return {IsIdentity(*monoid, starts[0]) ? total
                                           : Map(*monoid, {total, starts[0]})};
  }
  Node node = {.op = ReduceOp{axes}, .operands = arrays, .regions = {combiner}};
  for (const Tensor& start : starts) {
    node.operands.push_back(start);
    node.shapes.emplace_back(start.type(), dims);
  }
  return arrays[0].builder().Add(std::move(node));
}

std::optional<Tensor> Scan(Function monoid, Tensor x, int64_t axis) {
  if (monoid == Function::kAdd && IsComplex(x.type())) {
    const std::optional<Tensor> real = Scan(monoid, RealPart(x), axis);
    const std::optional<Tensor> imaginary =
        Scan(monoid, ImaginaryPart(x), axis);
    if (real && imaginary) return MakeComplex(*real, *imaginary);
  }
  const std::optional<Reduction> library = LibraryReduction(monoid, x);
  if (!library) return std::nullopt;
  const int64_t last = x.rank() - 1;
  const Tensor rows = Convert(SwapAxes(x, axis, last), Widened(x.type()));
  const Tensor scanned = x.builder().AddOne({.op = ScanRowsOp{*library},
                                             .operands = {rows},
                                             .shapes = {rows.shape()}});
  return SwapAxes(Convert(scanned, x.type()), axis, last);
}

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

  // Products of a batch of vectors are too small for the library, and bound by
  // memory, so they gain more from fusing.
  const int64_t count = Product(batch);
  const int64_t m = Product(rows);
  const int64_t n = Product(columns);
  const int64_t k = Product(summed);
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
