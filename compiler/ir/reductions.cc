#include "sluice/compiler/ir/reductions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/loops.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// A user's combiner is applied in row-major order over up to this many
// elements, which covers the windows of a pooling.
constexpr int64_t kLargestWindow = 4096;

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

Tensors AddReduction(const ReduceOp& op, const std::shared_ptr<Graph>& combiner,
                     const Tensors& arrays, const Tensors& initial) {
  const Dims kept =
      Pick(arrays[0].dims(), OtherAxes(arrays[0].rank(), op.axes));
  Node node = {.op = op, .operands = arrays};
  if (combiner != nullptr) node.regions = {combiner};
  for (const Tensor& start : initial) {
    node.operands.push_back(start);
    node.shapes.emplace_back(start.type(), kept);
  }
  return arrays[0].builder().Add(std::move(node));
}

// Where the innermost of several reduced axes make runs that are out of step
// with the sectors, this returns the others. Reducing those first reads whole
// rows instead of scattered runs.
Dims AxesToReduceFirst(const Dims& dims, const Dims& axes) {
  constexpr int64_t kLongRun = 256;
  constexpr int64_t kFewestTerms = 32;
  Dims outer = axes;
  int64_t run = 1;
  for (int64_t axis = std::ssize(dims); axis-- > 0;) {
    if (std::erase(outer, axis) == 0 && dims[axis] > 1) break;
    run *= dims[axis];
  }
  const bool gains =
      run > 1 && run % (run < kLongRun ? 2 * kAlignedRow : kAlignedRow) != 0 &&
      Product(dims) >= kSmallestSplit &&
      Product(Pick(dims, outer)) >= kFewestTerms;
  return gains ? outer : Dims();
}

// If the combiner is that of JAX's argmax or argmin, this returns one that
// finds the same index in any order, even among several NaNs.
std::shared_ptr<Graph> ArgmaxInAnyOrder(const Graph& combiner,
                                        const Tensors& arrays) {
  if (arrays.size() != 2 || IsComplex(arrays[0].type())) return nullptr;
  Tensor indices = arrays[1];
  if (indices.node->Applies(Function::kConvert))
    indices = indices.node->operands[0];
  if (!indices.node->Is<IotaOp>()) return nullptr;
  bool matches = false;
  const std::shared_ptr<Graph> graph = arrays[0].builder().Region(
      ShapesOf(combiner.parameters), [&](const Tensors& p) -> Tensors {
        // The builder gives the same node for the same function of `p`.
        Tensors given = MapGraph(combiner, p, combiner.results);
        const Tensor is_nan = ~Equal(p[0], p[0]);
        const Tensor is_earlier = Less(p[1], p[3]);
        const Tensor wins_tie = Equal(p[0], p[2]) & is_earlier;
        for (const Tensor& beats : {Less(p[0], p[2]), Less(p[2], p[0])}) {
          matches =
              given == Tensors{Select(beats | is_nan, p[0], p[2]),
                               Select(beats | is_nan | wins_tie, p[1], p[3])};
          if (!matches) continue;
          const Tensor wins =
              beats | wins_tie | (is_nan & (Equal(p[2], p[2]) | is_earlier));
          return {Select(wins, p[0], p[2]), Select(wins, p[1], p[3])};
        }
        return given;
      });
  return matches ? graph : nullptr;
}

// How long the parts of a scan over [outer, length, inner] are. Cutting it
// reads the array a second time, which pays only if a GPU would lie idle.
int64_t PartLengthFor(const Dims& dims) {
  const int64_t length = dims[1];
  const int64_t strips = dims[0] * DivideUp(dims[2], 2 * kAlignedRow);
  if (strips >= kMultiprocessors || Product(dims) < 4 * kSmallestSplit)
    return length;
  // With no more than this, the parts' totals take fewer bytes than one part.
  const auto most = static_cast<int64_t>(std::sqrt(length / 48));
  const int64_t parts =
      std::clamp<int64_t>(most, 1, DivideUp(4 * kMultiprocessors, strips));
  return RoundUp(DivideUp(length, parts), 2 * kAlignedRow);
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
  const Tensor identity = Identity(monoid, x.builder(), wide.type());
  if (x.size() == 0) return Broadcast(Convert(identity, x.type()), dims, {});
  const Dims first = AxesToReduceFirst(x.dims(), axes);
  if (!first.empty()) {
    const Tensor runs =
        Reshape(Reduce(monoid, wide, first),
                {rows, x.size() / rows / Product(Pick(x.dims(), first))});
    return Convert(Reshape(Reduce(monoid, runs, {1}), dims), x.type());
  }
  return Convert(
      AddReduction({axes, monoid, true}, nullptr, {wide}, {identity})[0],
      x.type());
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
  const std::shared_ptr<Graph> argmax = ArgmaxInAnyOrder(*combiner, arrays);
  const bool may_reorder =
      argmax != nullptr || Product(Pick(all, axes)) > kLargestWindow;
  return AddReduction({.axes = axes, .may_reorder = may_reorder},
                      argmax != nullptr ? argmax : combiner, arrays, starts);
}

Tensor Scan(Function monoid, Tensor x, int64_t axis, bool backwards) {
  const int64_t length = x.dim(axis);
  if (x.size() == 0 || length == 1) return x;
  if (monoid == Function::kAdd && IsComplex(x.type())) {
    return MakeComplex(Scan(monoid, RealPart(x), axis, backwards),
                       Scan(monoid, ImaginaryPart(x), axis, backwards));
  }
  const int64_t outer = Product(Pick(x.dims(), Range(0, axis)));
  const int64_t inner = x.size() / outer / length;
  const Tensor wide =
      Reshape(Convert(x, Widened(x.type())), {outer, length, inner});
  const int64_t part_length = PartLengthFor(wide.dims());
  const int64_t parts = DivideUp(length, part_length);
  const Tensor identity = Identity(monoid, x.builder(), wide.type());
  Tensor starts = Broadcast(identity, {1, outer, inner}, {});
  if (parts > 1) {
    // No part starts from the total of the last.
    const int64_t covered = (parts - 1) * part_length;
    const Tensor whole =
        SliceAxis(wide, 1, backwards ? length - covered : 0, covered);
    const Tensor totals = Reduce(
        monoid, Reshape(whole, {outer, parts - 1, part_length, inner}), {2});
    const Tensor running =
        Scan(monoid, backwards ? Reverse(totals, {1}) : totals, 1);
    starts = Concatenate({starts, SwapAxes(running, 0, 1)}, 0);
  }
  const Tensor scanned =
      x.builder().AddOne({.op = ScanOp{monoid, backwards, part_length},
                          .operands = {wide, starts, identity},
                          .shapes = {wide.shape()}});
  return Convert(Reshape(scanned, x.dims()), x.type());
}

}  // namespace sluice::compiler
