// Makes reductions, scans and matrix products, and picks which go to a library.

#ifndef SLUICE_COMPILER_IR_REDUCTIONS_H_
#define SLUICE_COMPILER_IR_REDUCTIONS_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "sluice/compiler/ir/graph.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::compiler {

// Refuses a graph that does not take two scalars for each one that it returns.
void ExpectCombiner(const Graph& graph, size_t results);

// The function that the combiner applies, if that is all it does and the
// function may be applied in any order.
std::optional<Function> MonoidOf(const Graph& combiner);

Tensor Reduce(Function monoid, Tensor x, const Dims& axes);

// Combines the elements in row-major order, unless the combiner is a monoid.
Tensors Reduce(const std::shared_ptr<Graph>& combiner, Tensors arrays,
               const Tensors& initial, const Dims& axes);

// Whether `x` is known to be the monoid's identity.
bool IsIdentity(Function monoid, Tensor x);

// The running reduction along an axis, if the library has it.
std::optional<Tensor> Scan(Function monoid, Tensor x, int64_t axis);

struct DotOptions {
  Dims a_batch;
  Dims b_batch;
  Dims a_summed;
  Dims b_summed;
  GemmPrecision precision = GemmPrecision::kFull;
};

// The result has the batch dimensions, then a's others, then b's.
Tensor Dot(Tensor a, Tensor b, ElementType type, const DotOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_REDUCTIONS_H_
