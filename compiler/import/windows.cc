// Lowers the operations on sliding windows.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/convolution.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/import/window.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/loops.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// Running totals arrive as windows as long as the array.
std::optional<Tensor> AsScan(const Window& window, Function monoid, Tensor x) {
  Dims spanned = Range(0, x.rank());
  std::erase_if(spanned, [&](int64_t axis) { return !window.Spans(axis); });
  if (spanned.size() != 1 || x.size() == 0) return std::nullopt;
  const int64_t axis = spanned[0];
  const int64_t low = window.low[axis];
  const int64_t high = window.high[axis];
  if (window.sizes[axis] != x.dim(axis) || window.strides[axis] != 1 ||
      window.dilations[axis] != 1 || window.interior[axis] != 0 ||
      std::min(low, high) != 0 || std::max(low, high) != x.dim(axis) - 1) {
    return std::nullopt;
  }
  return Scan(monoid, x, axis, /*backwards=*/high > 0);
}

Tensors ReduceWindow(const Site& site) {
  const size_t count = site.shapes.size();
  const std::shared_ptr<Graph> combiner = site.Subgraph(0);
  ExpectCombiner(*combiner, count);
  const Window window(site, Range(0, site[0].rank()), "base_dilations",
                      "window_dilations");
  const std::optional<Function> monoid = MonoidOf(*combiner);
  // The padding holds the initial value, so that must make no difference.
  if (monoid && site[0].type() == site.type() && IsIdentity(*monoid, site[1])) {
    if (const auto scan = AsScan(window, *monoid, site[0])) return {*scan};
  }
  Tensors windows;
  for (size_t i = 0; i < count; ++i) {
    windows.push_back(window.Slide(site[i], site[count + i], site.dims()));
  }
  return Reduce(combiner, windows, site.Operands(count, 2 * count),
                window.Inside());
}

// Like Slide, but the other way round: for each element of the array, a view of
// the entries of `per_window` for all the windows that may cover it.
Tensor CoveringWindows(const Window& window, Tensor per_window, Tensor filler,
                       const Dims& array) {
  const int64_t rank = std::ssize(array);
  Window back = window;
  back.strides = Dims(rank, 1);
  Dims counts;
  Dims repeated;
  Dims joined;
  Dims axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    // The elements within one stride share the windows that may cover them.
    const int64_t stride = window.strides[axis];
    const int64_t covering = DivideUp(window.sizes[axis], stride);
    counts.push_back(DivideUp(window.low[axis] + array[axis], stride));
    back.sizes[axis] = covering;
    back.low[axis] = covering - 1;
    back.high[axis] = counts[axis] - per_window.dim(axis);
    repeated.insert(repeated.end(), {counts[axis], stride, covering});
    joined.insert(joined.end(), {counts[axis] * stride, covering});
    axes.insert(axes.end(), {3 * axis, 3 * axis + 2});
  }
  Tensor view =
      Reshape(Broadcast(back.Slide(per_window, filler, counts), repeated, axes),
              joined);
  for (int64_t axis = 0; axis < rank; ++axis)
    view = SliceAxis(view, 2 * axis, window.low[axis], array[axis]);
  return view;
}

// A reduction finds where each window's choice lies. For a sum, each element
// then adds up the windows that chose it, in parallel. Otherwise a scatter goes
// there.
Tensors SelectAndScatter(const Site& site) {
  Builder& builder = site.builder;
  const Tensor x = site[0];
  const Tensor source = site[1];
  const Window window(site, Range(0, x.rank()), "", "");
  const std::shared_ptr<Graph> select = site.Subgraph(0);
  const std::shared_ptr<Graph> scatter = site.Subgraph(1);
  ExpectCombiner(*scatter, 1);
  const ElementType type = scatter->results[0].type();
  const Tensor start = Broadcast(Convert(site[2], type), x.dims(), {});
  if (x.size() == 0) return {start};

  const ElementType counter = x.size() <= INT32_MAX ? kS32 : kS64;
  const Tensor places =
      Reshape(Iota(builder, {counter, {x.size()}}, 0), x.dims());
  const Tensor nowhere = ScalarLike(places, -1);
  const Shape element(x.type(), {});
  const auto choose = builder.Region(
      {element, nowhere.shape(), element, nowhere.shape()},
      [&](const Tensors& p) -> Tensors {
        const Tensor keep =
            Equal(p[3], nowhere) |
            (~Equal(p[1], nowhere) &
             MapGraph(*select, {p[0], p[2]}, select->results).at(0));
        return {Select(keep, p[0], p[2]), Select(keep, p[1], p[3])};
      });
  const Tensor zero = builder.Zeros(element);
  const Tensor chosen = Reduce(choose,
                               {window.Slide(x, zero, source.dims()),
                                window.Slide(places, nowhere, source.dims())},
                               {zero, nowhere}, window.Inside())[1];

  constexpr int kMostAxesToSum = 6;
  if (MonoidOf(*scatter) == Function::kAdd && x.rank() <= kMostAxesToSum &&
      std::ranges::all_of(window.low, [](int64_t low) { return low >= 0; })) {
    const Tensor none = builder.Zeros({type, {}});
    const Tensor terms =
        CoveringWindows(window, Convert(source, type), none, x.dims());
    const Tensor own = Broadcast(places, terms.dims(),
                                 OtherAxes(terms.rank(), window.Inside()));
    const Tensor is_chosen =
        Equal(CoveringWindows(window, chosen, nowhere, x.dims()), own);
    return Reduce(scatter, {Select(is_chosen, terms, none)}, {site[2]},
                  window.Inside());
  }

  ViewMap map = IdentityMap(x.rank());
  Tensors offsets;
  int64_t stride = x.size();
  for (int axis = 0; axis < x.rank(); ++axis) {
    stride /= x.dim(axis);
    if (!window.Spans(axis)) continue;
    map.axes[axis] = ViewMap::kNoAxis;
    map.offset_axes.push_back(axis);
    offsets.push_back(Select(
        Equal(chosen, nowhere), nowhere,
        chosen / ScalarLike(chosen, stride) % ScalarLike(chosen, x.dim(axis))));
  }
  return Update({start}, {Convert(source, type)}, std::move(map), offsets,
                UpdateKind::kScatter, scatter);
}

constexpr Lowering kWindowsLowerings[] = {
    {"convolution_v1",
     "batch_group_count feature_group_count input_batch_dimension "
     "input_feature_dimension input_spatial_dimensions "
     "kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension "
     "output_feature_dimension output_spatial_dimensions padding "
     "precision_config rhs_dilation window_reversal window_strides",
     Convolution},
    {"reduce_window_v1",
     "base_dilations padding window_dilations window_dimensions window_strides",
     ReduceWindow},
    {"select_and_scatter_v1", "padding window_dimensions window_strides",
     SelectAndScatter},
};

}  // namespace

absl::Span<const Lowering> WindowLowerings() { return kWindowsLowerings; }

}  // namespace sluice::compiler
