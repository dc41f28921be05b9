// Lowers the operations on sliding windows, convolutions among them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/reduction.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/products.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum ElementType;

// A window that slides over a dilated and padded array. Each list has an entry
// for each of the array's axes.
struct Window {
  explicit Window(int64_t rank)
      : sizes(rank, 1),
        strides(rank, 1),
        dilations(rank, 1),
        low(rank, 0),
        high(rank, 0),
        interior(rank, 0) {}

  // Reads the attributes, whose entries are for `axes`. The two names are those
  // of the attributes that dilate the array and the window.
  Window(const Site& site, const Dims& axes, std::string_view base_name,
         std::string_view window_name)
      : Window(site[0].rank()) {
    const auto read = [&](std::string_view name, Dims& list, int64_t less) {
      const Dims given = site.Integers(name);
      for (size_t i = 0; i < given.size(); ++i) {
        Require(given[i] > 0, "a window's size, stride or dilation is below 1");
        list.at(axes.at(i)) = given[i] - less;
      }
    };
    read("window_dimensions", sizes, 0);
    read("window_strides", strides, 0);
    read(window_name, dilations, 0);
    read(base_name, interior, 1);
    const Dims padding = site.Integers("padding");
    for (size_t i = 0; i < padding.size(); ++i) {
      (i % 2 == 0 ? low : high).at(axes.at(i / 2)) = padding[i];
    }
  }

  // Whether it does anything along the axis but take each element as it is.
  bool Spans(int64_t axis) const {
    return sizes[axis] != 1 || strides[axis] != 1 || low[axis] != 0 ||
           high[axis] != 0 || interior[axis] != 0;
  }

  // A view of all the windows. Each axis becomes two: which window, and where
  // in it. `counts` has the number of windows along each.
  Tensor Slide(Tensor x, Tensor filler, const Dims& counts) const {
    ViewMap map = {.starts = Dims(x.rank(), 0)};
    Dims dims;
    for (int axis = 0; axis < x.rank(); ++axis) {
      dims.insert(dims.end(), {counts.at(axis), sizes.at(axis)});
      map.axes.insert(map.axes.end(), {axis, axis});
      map.strides.insert(map.strides.end(), {strides[axis], dilations[axis]});
    }
    if (Product(dims) == 0) return x.builder().Zeros({x.type(), dims});
    return View(Pad(x, filler, low, high, interior), dims, std::move(map));
  }

  // Where a window's own dimensions lie in what Slide returns.
  Dims Inside() const {
    Dims axes = Range(0, std::ssize(sizes));
    for (int64_t& axis : axes) axis = 2 * axis + 1;
    return axes;
  }

  Dims sizes, strides, dilations, low, high, interior;
};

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

// A reduction finds where each window's choice lies, and a scatter goes there.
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

// Splits an axis into `groups` and the rest, and moves the groups to the front.
Tensor Grouped(Tensor x, int64_t axis, int64_t groups) {
  Require(groups > 0 && x.dim(axis) % groups == 0,
          "a dimension is not a multiple of its groups");
  Dims dims = Join({groups}, x.dims());
  dims[axis + 1] /= groups;
  ViewMap map = IdentityMap(x.rank());
  map.axes = Join({axis}, map.axes);
  map.strides = Join({dims[axis + 1]}, map.strides);
  return View(x, dims, std::move(map));
}

// A matrix product of the windows with the kernel, batched over the groups.
Tensors Convolution(const Site& site) {
  const auto order = [&](const char* first, const char* spatial,
                         const char* last) {
    return Join(Join({site.Integer(first)}, site.Integers(spatial)),
                {site.Integer(last)});
  };
  const Dims in = order("input_batch_dimension", "input_spatial_dimensions",
                        "input_feature_dimension");
  const Dims out = order("output_batch_dimension", "output_spatial_dimensions",
                         "output_feature_dimension");
  const int64_t rank = site[0].rank();
  const int64_t last = rank - 1;
  const Dims spatial = Range(1, last);

  // From here on: input [n, space..., c] and kernel [o, space..., c].
  const Tensor input = Transpose(site[0], in);
  Tensor kernel = Transpose(site[1], order("kernel_output_feature_dimension",
                                           "kernel_spatial_dimensions",
                                           "kernel_input_feature_dimension"));
  Window window(site, spatial, "lhs_dilation", "rhs_dilation");
  const Dims reversal = site.Integers("window_reversal");
  for (size_t i = 0; i < reversal.size(); ++i) {
    if (reversal[i] != 0) kernel = Reverse(kernel, {spatial.at(i)});
  }
  const Dims result = Pick(site.dims(), out);
  Dims counts = input.dims();
  Dims summed;
  for (const int64_t axis : spatial) {
    window.sizes[axis] = kernel.dim(axis);
    counts[axis] = result.at(axis);
    summed.push_back(2 * axis + 2);
  }
  summed.push_back(2 * last + 1);

  const int64_t batch_groups = site.Integer("batch_group_count");
  const int64_t groups =
      Times(batch_groups, site.Integer("feature_group_count"));
  const Tensor windows = window.Slide(input, ScalarLike(input, 0), counts);
  const Tensor product =
      Dot(Grouped(windows, batch_groups > 1 ? 0 : 2 * last, groups),
          Grouped(kernel, 0, groups), site.type(),
          {{0}, {0}, summed, Range(2, rank + 1), PrecisionOf(site)});

  const int64_t features = result.at(last) / groups;
  const Tensor joined = SwapAxes(
      Reshape(product,
              {groups, Product(Pick(result, Range(0, last))), features}),
      0, 1);
  return {Broadcast(Reshape(joined, result), site.dims(), out)};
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
