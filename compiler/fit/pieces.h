// Cuts large arrays into pieces, so that the device never needs them whole.
//
// A piece is a run of rows, which are the slices along the first axis. Work
// that goes from parameters to results element by element, as an optimiser's
// does, is repeated for each piece, and so are its sums. A row that an unrolled
// loop put in a stack is handed straight to whatever reads it there. Nothing
// else is cut, so the largest matrix product sets the least memory that a step
// needs.

#ifndef SLUICE_COMPILER_FIT_PIECES_H_
#define SLUICE_COMPILER_FIT_PIECES_H_

#include <memory>
#include <vector>

#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

struct GraphInPieces {
  // It has the original's parameters. Its results are the pieces of the
  // original's, in order.
  std::shared_ptr<Graph> graph;
  std::vector<int> result_of_piece;
};

// The graph must be flattened. A piece has about `piece_bytes`, or one row.
GraphInPieces CutIntoPieces(const Graph& graph, double piece_bytes,
                            Builder& builder);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PIECES_H_
