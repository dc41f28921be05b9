// Makes the nodes that only move elements.

#ifndef SLUICE_COMPILER_IR_VIEWS_H_
#define SLUICE_COMPILER_IR_VIEWS_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// Refuses a map that leaves the array. Views of views become one, and a view
// that moves nothing becomes a reshape.
Tensor View(Tensor x, const Dims& dims, ViewMap map,
            const Tensors& offsets = {});

ViewMap IdentityMap(int64_t rank);

Tensor Reshape(Tensor x, const Dims& dims);

// `axes` says which of `dims` each of x's dimensions becomes.
Tensor Broadcast(Tensor x, const Dims& dims, const Dims& axes);

// `order` says which of x's axes each of the result's is.
Tensor Transpose(Tensor x, const Dims& order);
Tensor SwapAxes(Tensor x, int64_t a, int64_t b);
Tensor Reverse(Tensor x, const Dims& axes);
Tensor SliceAxis(Tensor x, int64_t axis, int64_t start, int64_t size);
Tensor DynamicSlice(Tensor x, const Tensors& starts, const Dims& sizes);

// NumPy's take_along_axis: `positions` replaces the index along `axis`.
Tensor TakeAlong(Tensor x, Tensor positions, int64_t axis);

Tensor Pad(Tensor x, Tensor filler, const Dims& low, const Dims& high,
           const Dims& interior);
Tensor Concatenate(Tensors parts, int64_t axis);

// The sorted order of a scatter's updates, as UpdateOp describes it.
struct Sorting {
  Dims axes;
  Tensors keys_and_positions;
};

// See UpdateOp. With no combiner, updates replace elements.
Tensors Update(const Tensors& arrays, const Tensors& updates, ViewMap map,
               const Tensors& offsets, UpdateKind kind,
               std::shared_ptr<Graph> combiner = nullptr,
               const Sorting& sorting = {});
Tensor DynamicUpdateSlice(Tensor x, Tensor window, const Tensors& starts);

// For each axis of the array, the largest offset that keeps a view of `dims`
// inside it. Refuses a view that is outside already.
Dims LargestOffsets(const ViewMap& map, const Dims& dims,
                    const Dims& array_dims);

// If the node only repeats all of its operand, this returns the dimensions
// along which it does.
std::optional<Dims> BroadcastAxes(const Node& node);

// If the node is a reshape, or a view of consecutive elements, returns where in
// its operand they start. Such a node needs no memory of its own.
std::optional<int64_t> ContiguousStart(const Node& node);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_VIEWS_H_
