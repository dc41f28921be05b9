// Lowers the operations that make arrays, or move their elements.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/scatters.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

Tensors Constant(const Site& site) {
  auto [shape, bytes] = site.Attribute("value").AsElements();
  return {site.builder.Constant(shape, std::move(bytes))};
}

Tensors Slice(const Site& site) {
  ViewMap map = IdentityMap(site[0].rank());
  map.starts = site.Integers("start_indices");
  map.strides = site.Integers("strides");
  Dims dims = site.Integers("limit_indices");
  for (size_t i = 0; i < dims.size(); ++i) {
    Require(map.strides.at(i) > 0 && dims[i] >= map.starts.at(i),
            "a slice runs backwards");
    dims[i] = (dims[i] - map.starts[i] + map.strides[i] - 1) / map.strides[i];
  }
  return {View(site[0], dims, std::move(map))};
}

// What a gather and a scatter both say, under different names. The slices are
// the gather's result, or the scatter's updates.
struct Indexing {
  Dims window;          // The slices' dimensions that run along a slice.
  Dims collapsed;       // The array's axes that a slice lacks.
  Dims array_batch;     // The array's batch axes.
  Dims index_batch;     // The matching axes of the indices.
  Dims offset_axes;     // The array's axis for each entry of an index vector.
  int64_t vector_axis;  // Where those vectors lie in the indices.
};

// The map from the slices into the array, and its offsets.
std::pair<ViewMap, Tensors> Locate(const Indexing& indexing, Tensor array,
                                   Tensor indices, const Dims& dims) {
  const int64_t vector_axis = indexing.vector_axis;
  if (vector_axis == indices.rank()) {
    indices = Reshape(indices, Join(indices.dims(), {1}));
  }
  const Dims index_axes = OtherAxes(indices.rank(), {vector_axis});
  const Dims batch = OtherAxes(std::ssize(dims), indexing.window);
  const Dims spanned =
      OtherAxes(array.rank(), Join(indexing.collapsed, indexing.array_batch));
  Require(Pick(dims, batch) == Pick(indices.dims(), index_axes) &&
              spanned.size() == indexing.window.size() &&
              indices.dim(vector_axis) == std::ssize(indexing.offset_axes),
          "the indices do not go with the slices");

  ViewMap map = {Dims(dims.size(), ViewMap::kNoAxis), Dims(dims.size(), 1),
                 Dims(array.rank(), 0), indexing.offset_axes};
  for (size_t i = 0; i < spanned.size(); ++i) {
    map.axes[indexing.window[i]] = spanned[i];
  }
  for (size_t i = 0; i < indexing.array_batch.size(); ++i) {
    const int64_t axis = indexing.index_batch.at(i);
    map.axes[batch.at(axis - (axis > vector_axis ? 1 : 0))] =
        indexing.array_batch[i];
  }
  Tensors offsets;
  for (int64_t entry = 0; entry < indices.dim(vector_axis); ++entry) {
    ViewMap spread = {Dims(dims.size(), ViewMap::kNoAxis), Dims(dims.size(), 1),
                      Dims(indices.rank(), 0)};
    spread.starts[vector_axis] = entry;
    for (size_t i = 0; i < batch.size(); ++i) {
      spread.axes[batch[i]] = index_axes[i];
    }
    offsets.push_back(View(indices, dims, std::move(spread)));
  }
  return {std::move(map), std::move(offsets)};
}

Tensors Gather(const Site& site) {
  const Indexing indexing = {site.Integers("offset_dims"),
                             site.Integers("collapsed_slice_dims"),
                             site.Integers("operand_batching_dims"),
                             site.Integers("start_indices_batching_dims"),
                             site.Integers("start_index_map"),
                             site.Integer("index_vector_dim")};
  if (site[0].size() == 0) return {site.builder.Zeros(site.shapes.at(0))};
  auto [map, offsets] = Locate(indexing, site[0], site[1], site.dims());
  return {View(site[0], site.dims(), std::move(map), offsets)};
}

// Updates that collide are added one after another, so a long run of them loses
// digits. This returns a wider type to add them in, if that is worth converting
// the whole array. It is when the array is no larger than the updates, or is a
// narrow one that starts as a constant, as an embedding's gradient does.
std::optional<ElementType> TypeOfLongSums(const Indexing& indexing,
                                          Tensor array, Tensor updates) {
  constexpr int64_t kShortSum = 64;
  const Dims batch = OtherAxes(updates.rank(), indexing.window);
  const bool is_narrow = BitWidth(array.type()) < 32;
  if (!IsReal(PartOf(array.type())) ||
      Product(Pick(updates.dims(), batch)) <= kShortSum ||
      (array.size() > updates.size() && !(is_narrow && array.is_splat()))) {
    return std::nullopt;
  }
  if (IsComplex(array.type())) return ElementType::kC128;
  return is_narrow ? ElementType::kF32 : ElementType::kF64;
}

Tensors Scatter(const Site& site) {
  const Indexing indexing = {site.Integers("update_window_dims"),
                             site.Integers("inserted_window_dims"),
                             site.Integers("input_batching_dims"),
                             site.Integers("scatter_indices_batching_dims"),
                             site.Integers("scatter_dims_to_operand_dims"),
                             site.Integer("index_vector_dim")};
  const size_t count = site.shapes.size();
  const std::shared_ptr<Graph> combiner = site.Subgraph(0);
  ExpectCombiner(*combiner, count);
  Tensors arrays;
  Tensors updates;
  for (size_t i = 0; i < count; ++i) {
    const ElementType type = combiner->results[i].type();
    arrays.push_back(Convert(site[i], type));
    updates.push_back(Convert(site[count + 1 + i], type));
  }
  auto [map, offsets] =
      Locate(indexing, arrays[0], site[count], updates[0].dims());
  const UpdateKind kind = site.Integer("unique_indices") != 0
                              ? UpdateKind::kUniqueScatter
                              : UpdateKind::kScatter;
  const std::optional<ElementType> wide =
      kind == UpdateKind::kScatter && MonoidOf(*combiner) == Function::kAdd
          ? TypeOfLongSums(indexing, arrays[0], updates[0])
          : std::nullopt;
  if (!wide) {
    return ParallelScatter(arrays, updates, map, offsets, kind, combiner);
  }
  const Shape scalar(*wide, {});
  const std::shared_ptr<Graph> add = site.builder.Region(
      {scalar, scalar},
      [](const Tensors& terms) -> Tensors { return {terms[0] + terms[1]}; });
  const Tensors sums =
      ParallelScatter({Convert(arrays[0], *wide)}, {Convert(updates[0], *wide)},
                      map, offsets, kind, add);
  return {Convert(sums[0], arrays[0].type())};
}

Tensors Starts(const Site& site, size_t first) {
  Tensors starts = site.Operands(first, site.operands.size());
  Require(std::ranges::all_of(starts, [](Tensor s) { return s.rank() == 0; }),
          "a start is not a scalar");
  return starts;
}

constexpr Lowering kMovementLowerings[] = {
    {"constant_v1", "value", Constant},
    {"slice_v1", "limit_indices start_indices strides", Slice},
    {"gather_v1",
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
     "slice_sizes start_index_map",
     Gather},
    {"gather_v2",
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
     "operand_batching_dims slice_sizes start_index_map "
     "start_indices_batching_dims",
     Gather},
    {"scatter_v1",
     "index_vector_dim indices_are_sorted inserted_window_dims "
     "scatter_dims_to_operand_dims unique_indices update_window_dims",
     Scatter},
    {"scatter_v2",
     "index_vector_dim indices_are_sorted input_batching_dims "
     "inserted_window_dims scatter_dims_to_operand_dims "
     "scatter_indices_batching_dims unique_indices update_window_dims",
     Scatter},

    {"broadcast_in_dim_v1", "broadcast_dimensions",
     [](const Site& s) -> Tensors {
       return {Broadcast(s[0], s.dims(), s.Integers("broadcast_dimensions"))};
     }},
    {"broadcast_v1", "",
     [](const Site& s) -> Tensors {
       const int64_t rank = s.shapes.at(0).rank();
       return {Broadcast(s[0], s.dims(), Range(rank - s[0].rank(), rank))};
     }},
    {"concatenate_v1", "dimension",
     [](const Site& s) -> Tensors {
       return {Concatenate(s.operands, s.Integer("dimension"))};
     }},
    {"dynamic_slice_v1", "slice_sizes",
     [](const Site& s) -> Tensors {
       return {DynamicSlice(s[0], Starts(s, 1), s.Integers("slice_sizes"))};
     }},
    {"dynamic_update_slice_v1", "",
     [](const Site& s) -> Tensors {
       return {DynamicUpdateSlice(s[0], s[1], Starts(s, 2))};
     }},
    {"get_dimension_size_v1", "dimension",
     [](const Site& s) -> Tensors {
       return {Scalar(s.builder, ElementType::kS32,
                      s[0].dim(s.Integer("dimension")))};
     }},
    {"iota_v1", "iota_dimension",
     [](const Site& s) -> Tensors {
       return {Iota(s.builder, s.shapes.at(0), s.Integer("iota_dimension"))};
     }},
    {"pad_v1", "edge_padding_high edge_padding_low interior_padding",
     [](const Site& s) -> Tensors {
       return {Pad(s[0], s[1], s.Integers("edge_padding_low"),
                   s.Integers("edge_padding_high"),
                   s.Integers("interior_padding"))};
     }},
    {"reshape_v1", "",
     [](const Site& s) -> Tensors { return {Reshape(s[0], s.dims())}; }},
    {"reverse_v1", "dimensions",
     [](const Site& s) -> Tensors {
       return {Reverse(s[0], s.Integers("dimensions"))};
     }},
    {"transpose_v1", "permutation",
     [](const Site& s) -> Tensors {
       return {Transpose(s[0], s.Integers("permutation"))};
     }},
};

}  // namespace

absl::Span<const Lowering> MovementLowerings() { return kMovementLowerings; }

}  // namespace sluice::compiler
