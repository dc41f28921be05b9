// Finds the nodes that are worth running block by block, and how to cut them.
//
// A "chain" is a set of nodes that are linked by huge values which would have
// to be stored, together with every node on a path between two of them. Its
// "ends" are the values that enter and leave it. Attention is the usual one:
// two products with a softmax between them.
//
// A chain is cut only if all its nodes can be cut alike, and its ends are small
// beside its largest value. So a value that the backward pass keeps is left
// alone, unless all the work until then can be cut with it.

#ifndef SLUICE_COMPILER_PASSES_BLOCK_PLAN_H_
#define SLUICE_COMPILER_PASSES_BLOCK_PLAN_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/ir/graph.h"
#include "sluice/compiler/passes/cuts.h"

namespace sluice::compiler {

struct BlockSizes {
  double huge_bytes;  // A value is huge if it is larger.
  // The size to which the largest value is cut, unless the ends are larger.
  double block_bytes;
};

struct BlockPlan {
  // A node of which each iteration computes a block, or else the whole.
  struct Step {
    Node* node;
    std::optional<Cut> cut;
  };

  absl::flat_hash_set<const Node*> chain;
  // In order. Beside the chain, they repeat nodes that make a large operand out
  // of little, such as a mask, so that it is never stored.
  std::vector<Step> steps;
  Tensors inputs;
  std::vector<std::pair<Tensor, Cut>> outputs;

  int64_t slices = 0;
  int64_t most_slices_in_block = 0;
  double block_bytes = 0;
};

// Plans the first chain that is worth cutting. It passes over those with a node
// in `refused`, to which it adds the ones that are not.
std::optional<BlockPlan> PlanBlocks(const Graph& graph, const BlockSizes& sizes,
                                    absl::flat_hash_set<const Node*>& refused);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_BLOCK_PLAN_H_
