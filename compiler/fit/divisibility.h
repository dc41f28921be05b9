// Works out which values of a graph can be had some rows at a time.

#ifndef SLUICE_COMPILER_FIT_DIVISIBILITY_H_
#define SLUICE_COMPILER_FIT_DIVISIBILITY_H_

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// A stack with more rows than this is no stack of layers.
inline constexpr int64_t kMostRows = 512;

// The row that an unrolled loop writes with this node, if it is such a node.
std::optional<int64_t> RowWrittenBy(const Node& node);

class Divisibility {
 public:
  enum Source : uint8_t {
    kGenerated,  // It comes from next to nothing, as a broadcast does.
    kWhole,      // It has to be computed whole, and then sliced.
    kDerived,    // It comes from such values, element by element.
    kStored,     // It comes from the rows of parameters or stacks.
  };

  Divisibility(const Graph& graph, double piece_bytes);

  Source SourceOf(Tensor x) const { return facts_.at(x.node).source; }

  // Only the pieces of something else are a reason to cut such a value.
  bool IsComputedWhole(Tensor x) const {
    return SourceOf(x) == kWhole || SourceOf(x) == kDerived;
  }

  // How many elements a piece has. Arrays of all types are cut alike, since
  // they meet in one kernel.
  int64_t piece_size() const { return piece_size_; }
  bool IsLarge(Tensor x) const { return x.size() > piece_size_; }

  bool ReducesInPieces(const Node& node) const;

 private:
  struct Facts {
    Source source = kWhole;
    int depth = 0;
  };

  Facts Classify(Node& node, bool is_needed_whole) const;
  void NoteComputedWhole(Tensors values);

  const int64_t piece_size_;
  absl::flat_hash_map<const Node*, Facts> facts_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_DIVISIBILITY_H_
