// Makes scatters whose updates a GPU can apply in parallel, and still in the
// same order on every run.
//
// The updates are sorted by where they land, so that those which collide form a
// run. Different runs are independent. A long run of sums is also cut at every
// multiple of kRunPiece. Its first piece goes to the array and the others to
// partial sums, which the next level treats in the same way.

#ifndef SLUICE_COMPILER_IR_SCATTERS_H_
#define SLUICE_COMPILER_IR_SCATTERS_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

inline constexpr int64_t kRunPiece = 32;

// Like Update, but it sorts the updates of a long scatter, and may make a
// simple one elementwise. The offsets have the updates' dimensions, and the
// map's starts and strides are 0 and 1.
Tensors ParallelScatter(const Tensors& arrays, const Tensors& updates,
                        const ViewMap& map, const Tensors& offsets,
                        UpdateKind kind,
                        const std::shared_ptr<Graph>& combiner);

// How many slices each level of a sorted scatter has, from the updates on.
Dims SlicesByLevel(const Node& scatter);

// The memory for all the partial sums, if the node is a scatter that has any.
std::optional<Shape> PartialSumsShape(const Node& node);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_SCATTERS_H_
