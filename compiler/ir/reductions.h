// Makes reductions and running totals.

#ifndef SLUICE_COMPILER_IR_REDUCTIONS_H_
#define SLUICE_COMPILER_IR_REDUCTIONS_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// Refuses a graph that does not take two scalars for each one that it returns.
void ExpectCombiner(const Graph& graph, size_t results);

// The function that the combiner applies, if that is all it does and the
// function may be applied in any order.
std::optional<Function> MonoidOf(const Graph& combiner);

Tensor Reduce(Function monoid, Tensor x, const Dims& axes);

// Combines the elements in row-major order, unless there are more than
// 4,096 of them or the order is known to make no difference.
Tensors Reduce(const std::shared_ptr<Graph>& combiner, Tensors arrays,
               const Tensors& initial, const Dims& axes);

// Whether `x` is known to be the monoid's identity.
bool IsIdentity(Function monoid, Tensor x);

// The running totals along an axis, which go from its end if `backwards`.
// If there are too few to occupy a GPU, the axis is cut into parts, and a
// reduction finds where each part starts.
Tensor Scan(Function monoid, Tensor x, int64_t axis, bool backwards = false);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_REDUCTIONS_H_
