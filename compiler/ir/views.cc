#include "sluice/compiler/ir/views.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/builder.h"

namespace sluice::compiler {
namespace {

constexpr int64_t kNoAxis = ViewMap::kNoAxis;

// A kernel tries the parts one by one, so more than this become a tree.
constexpr size_t kMostParts = 8;

// Checks the map, and puts it in canonical form, so that equal views compare
// equal.
void Normalise(ViewMap& map, const Dims& dims, Tensor array,
               const Tensors& offsets) {
  Require(map.axes.size() == dims.size() && map.strides.size() == dims.size() &&
              std::cmp_equal(map.starts.size(), array.rank()) &&
              map.offset_axes.size() == offsets.size(),
          "a list does not have one entry for each dimension");
  OtherAxes(array.rank(), map.offset_axes);
  for (const Tensor& offset : offsets) {
    Require(IsInteger(offset.type()) &&
                (offset.rank() == 0 || offset.dims() == dims),
            "an index has the wrong type or shape");
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] > 1 && map.axes[i] != kNoAxis && map.strides[i] != 0) continue;
    map.axes[i] = kNoAxis;
    map.strides[i] = 0;
  }
  LargestOffsets(map, dims, array.dims());
}

// The map of a view, `outer`, of a view, `inner`. Neither has offsets.
ViewMap Compose(const ViewMap& inner, const ViewMap& outer) {
  ViewMap map = {outer.axes, outer.strides, inner.starts};
  for (size_t i = 0; i < inner.axes.size(); ++i) {
    if (inner.axes[i] == kNoAxis) continue;
    map.starts[inner.axes[i]] += inner.strides[i] * outer.starts[i];
  }
  for (size_t i = 0; i < outer.axes.size(); ++i) {
    if (outer.axes[i] == kNoAxis) continue;
    map.axes[i] = inner.axes[outer.axes[i]];
    map.strides[i] *= inner.strides[outer.axes[i]];
  }
  return map;
}

}  // namespace

Dims LargestOffsets(const ViewMap& map, const Dims& dims,
                    const Dims& array_dims) {
  Dims least = map.starts;
  Dims most = map.starts;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (map.axes[i] == kNoAxis) continue;
    const int64_t reach = Times(map.strides[i], dims[i] - 1);
    (reach < 0 ? least : most).at(map.axes[i]) += reach;
  }
  Dims largest;
  for (size_t axis = 0; axis < most.size(); ++axis) {
    largest.push_back(array_dims[axis] - 1 - most[axis]);
    Require(least[axis] >= 0 && largest.back() >= 0,
            "a slice or a window does not fit in its array");
  }
  return largest;
}

std::optional<Dims> BroadcastAxes(const Node& node) {
  if (!node.Is<ViewOp>() || node.operands.size() > 1) return std::nullopt;
  const ViewMap& map = node.As<ViewOp>().map;
  const Dims dims = DimsOf(node.shapes[0]);
  Dims spread;
  int64_t previous = kNoAxis;
  int64_t size = 1;
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (map.axes[i] == kNoAxis) {
      spread.push_back(i);
      continue;
    }
    if (map.axes[i] <= previous || map.strides[i] != 1) return std::nullopt;
    previous = map.axes[i];
    size *= dims[i];
  }
  if (size != node.operands[0].size()) return std::nullopt;
  return spread;
}

std::optional<int64_t> ContiguousStart(const Node& node) {
  if (node.Is<ReshapeOp>()) return 0;
  if (!node.Is<ViewOp>()) return std::nullopt;
  const ViewMap& map = node.As<ViewOp>().map;
  if (!map.offset_axes.empty()) return std::nullopt;
  const Dims array = node.operands[0].dims();
  Dims array_strides(array.size());
  int64_t start = 0;
  int64_t stride = 1;
  for (size_t axis = array.size(); axis-- > 0; stride *= array[axis]) {
    array_strides[axis] = stride;
    start += stride * map.starts[axis];
  }
  const Dims dims = DimsOf(node.shapes[0]);
  stride = 1;
  for (size_t i = dims.size(); i-- > 0; stride *= dims[i]) {
    if (dims[i] > 1 &&
        (map.axes[i] == kNoAxis ||
         map.strides[i] * array_strides[map.axes[i]] != stride)) {
      return std::nullopt;
    }
  }
  return start;
}

Tensor View(Tensor x, const Dims& dims, ViewMap map, const Tensors& offsets) {
  const Shape shape(x.type(), dims);
  if (shape.element_count() == 0) return x.builder().Zeros(shape);
  Normalise(map, dims, x, offsets);
  if (x.is_splat()) return x.builder().Constant(shape, x.bytes());
  if (offsets.empty() && x.node->Is<ViewOp>() &&
      x.node->As<ViewOp>().map.offset_axes.empty()) {
    return View(x.node->operands[0], dims,
                Compose(x.node->As<ViewOp>().map, map));
  }
  // A view that fills its array leaves its offsets no room.
  if (x.size() == shape.element_count() && !offsets.empty() &&
      std::ranges::count(LargestOffsets(map, dims, x.dims()), 0) == x.rank()) {
    map.offset_axes.clear();
    return View(x, dims, std::move(map));
  }
  Node node = {
      .op = ViewOp{std::move(map)}, .operands = {x}, .shapes = {shape}};
  node.operands.insert(node.operands.end(), offsets.begin(), offsets.end());
  if (x.size() == shape.element_count() && ContiguousStart(node)) {
    return Reshape(x, dims);
  }
  return x.builder().AddOne(std::move(node));
}

ViewMap IdentityMap(int64_t rank) {
  return {Range(0, rank), Dims(rank, 1), Dims(rank, 0)};
}

Tensor Reshape(Tensor x, const Dims& dims) {
  const Shape shape(x.type(), dims);
  Require(shape.element_count() == x.size(),
          "a reshape changes the number of elements");
  if (x.node->Is<ReshapeOp>()) x = x.node->operands[0];
  if (x.shape() == shape) return x;
  if (x.is_splat()) return x.builder().Constant(shape, x.bytes());
  return x.builder().AddOne(
      {.op = ReshapeOp{}, .operands = {x}, .shapes = {shape}});
}

Tensor Broadcast(Tensor x, const Dims& dims, const Dims& axes) {
  Require(std::cmp_equal(axes.size(), x.rank()),
          "a list does not have one entry for each dimension");
  OtherAxes(std::ssize(dims), axes);
  ViewMap map = {Dims(dims.size(), kNoAxis), Dims(dims.size(), 1),
                 Dims(x.rank(), 0)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) continue;
    Require(x.dim(axis) == dims[axes[axis]], "a broadcast changes a dimension");
    map.axes[axes[axis]] = axis;
  }
  return View(x, dims, std::move(map));
}

Tensor Transpose(Tensor x, const Dims& order) {
  Require(OtherAxes(x.rank(), order).empty(), "a permutation is too short");
  ViewMap map = IdentityMap(x.rank());
  map.axes = order;
  return View(x, Pick(x.dims(), order), std::move(map));
}

Tensor SwapAxes(Tensor x, int64_t a, int64_t b) {
  Dims order = Range(0, x.rank());
  std::swap(order.at(a), order.at(b));
  return Transpose(x, order);
}

Tensor Reverse(Tensor x, const Dims& axes) {
  ViewMap map = IdentityMap(x.rank());
  for (const int64_t axis : axes) {
    map.starts.at(axis) = x.dim(axis) - 1;
    map.strides[axis] = -1;
  }
  return View(x, x.dims(), std::move(map));
}

Tensor SliceAxis(Tensor x, int64_t axis, int64_t start, int64_t size) {
  ViewMap map = IdentityMap(x.rank());
  Dims dims = x.dims();
  map.starts.at(axis) = start;
  dims[axis] = size;
  return View(x, dims, std::move(map));
}

Tensor DynamicSlice(Tensor x, const Tensors& starts, const Dims& sizes) {
  ViewMap map = IdentityMap(x.rank());
  map.offset_axes = map.axes;
  return View(x, sizes, std::move(map), starts);
}

Tensor TakeAlong(Tensor x, Tensor positions, int64_t axis) {
  ViewMap map = IdentityMap(x.rank());
  map.axes.at(axis) = kNoAxis;
  map.offset_axes = {axis};
  return View(x, positions.dims(), std::move(map), {positions});
}

Tensor Pad(Tensor x, Tensor filler, const Dims& low, const Dims& high,
           const Dims& interior) {
  Require(filler.shape() == Shape(x.type(), {}),
          "the padding is not a scalar of the array's type");
  ViewMap map = IdentityMap(x.rank());
  Dims dims = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) {
    Require(interior.at(axis) >= 0, "interior padding is negative");
    map.starts[axis] = low.at(axis);
    map.strides[axis] = dims[axis] > 1 ? interior[axis] + 1 : 1;
    dims[axis] += low[axis] + high.at(axis) +
                  Times(dims[axis] - 1, map.strides[axis] - 1);
  }
  if (x.size() == 0) return Broadcast(filler, dims, {});
  if (dims == x.dims() && map == IdentityMap(x.rank())) return x;
  return x.builder().AddOne({.op = PadOp{map.starts, map.strides},
                             .operands = {x, filler},
                             .shapes = {Shape(x.type(), dims)}});
}

Tensor Concatenate(Tensors parts, int64_t axis) {
  const Tensor first = parts.at(0);
  Dims dims = first.dims();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    dims.at(axis) = part.dim(axis);
    total = Times(total + dims[axis], 1);
    Require(part.shape() == Shape(first.type(), dims),
            "the parts of a concatenation do not go together");
  }
  dims[axis] = total;
  std::erase_if(parts, [](const Tensor& part) { return part.size() == 0; });
  if (parts.size() == 1) return parts[0];
  if (parts.size() > kMostParts) {
    Tensors groups;
    for (auto part = parts.begin(); part != parts.end();) {
      const auto end = std::ranges::next(part, kMostParts, parts.end());
      groups.push_back(Concatenate({std::exchange(part, end), end}, axis));
    }
    return Concatenate(std::move(groups), axis);
  }
  return first.builder().AddOne({.op = ConcatenateOp{axis},
                                 .operands = std::move(parts),
                                 .shapes = {Shape(first.type(), dims)}});
}

Tensors Update(const Tensors& arrays, const Tensors& updates, ViewMap map,
               const Tensors& offsets, UpdateKind kind,
               std::shared_ptr<Graph> combiner, const Sorting& sorting) {
  Require(!arrays.empty() && arrays.size() == updates.size(),
          "each array needs one update");
  for (size_t i = 0; i < arrays.size(); ++i) {
    Require(
        arrays[i].dims() == arrays[0].dims() &&
            updates[i].shape() == Shape(arrays[i].type(), updates[0].dims()),
        "the updates do not go with their arrays");
  }
  if (updates[0].size() == 0 || arrays[0].size() == 0) return arrays;
  Normalise(map, updates[0].dims(), arrays[0], offsets);
  Node node = {.op = UpdateOp{std::move(map), kind, sorting.axes},
               .shapes = ShapesOf(arrays)};
  for (const Tensors* group :
       {&arrays, &updates, &sorting.keys_and_positions, &offsets}) {
    node.operands.insert(node.operands.end(), group->begin(), group->end());
  }
  if (combiner != nullptr) node.regions.push_back(std::move(combiner));
  return arrays[0].builder().Add(std::move(node));
}

Tensor DynamicUpdateSlice(Tensor x, Tensor window, const Tensors& starts) {
  if (window.shape() == x.shape()) return window;
  ViewMap map = IdentityMap(x.rank());
  map.offset_axes = map.axes;
  return Update({x}, {window}, std::move(map), starts, UpdateKind::kWindow)[0];
}

}  // namespace sluice::compiler
