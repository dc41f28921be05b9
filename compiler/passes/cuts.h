// Says which part of each operand a part of a node's result is computed from.

#ifndef SLUICE_COMPILER_PASSES_CUTS_H_
#define SLUICE_COMPILER_PASSES_CUTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "sluice/compiler/ir/dims.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// A way to cut an array into `extent` slices. The element at index i along the
// axis is in slice `i / step % extent`. So a cut can still tell heads apart
// after a reshape has merged them with the batch.
struct Cut {
  // The dimensions of a block of `size` slices.
  Dims BlockOf(Dims dims, int64_t size) const;

  // Any array, or block, as three dimensions of which the second is the slice.
  Dims AsSlices(const Dims& dims, int64_t size) const;

  int64_t axis;
  int64_t step;
  int64_t extent;

  bool operator==(const Cut&) const = default;
};

// An operand without a cut is needed whole.
using OperandCuts = std::vector<std::optional<Cut>>;

// The cuts such that a copy of the node makes each block of its results from
// that block of its operands. There are none if its slices depend on each
// other, or if it is not pure computation on the device.
std::optional<OperandCuts> CutOperands(const Node& node, const Cut& cut);

// The converse: the cut of the results that cuts an operand as is given.
std::optional<Cut> CutResults(const Node& node, Tensor operand, const Cut& cut);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_CUTS_H_
