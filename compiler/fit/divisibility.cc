#include "sluice/compiler/fit/divisibility.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/fit/rewriting.h"

namespace sluice::compiler {
namespace {

// This bounds the recursion that makes a piece.
constexpr int kLongestChain = 600;

bool PadsOnlyRows(const Node& node) {
  if (!node.Is<PadOp>() || node.operands[0].rank() == 0) return false;
  Dims dims = DimsOf(node.shapes[0]);
  dims[0] = node.operands[0].dim(0);
  const PadOp& pad = node.As<PadOp>();
  return dims == node.operands[0].dims() &&
         pad.strides == Dims(dims.size(), 1) &&
         std::ranges::all_of(pad.starts.begin() + 1, pad.starts.end(),
                             [](int64_t start) { return start == 0; });
}

// Whether each run of the node's rows comes from runs of its operands' rows.
bool WorksByRows(const Node& node) {
  return node.Is<MapOp, ReshapeOp>() || PadsOnlyRows(node) ||
         (node.Is<ConcatenateOp>() && node.As<ConcatenateOp>().axis == 0) ||
         (node.Is<ViewOp>() && node.operands.size() == 1);
}

bool TakesOnlyPart(const Node& node) {
  return node.Is<ViewOp>() && node.operands.size() == 1 &&
         node.shapes[0].element_count() < node.operands[0].size();
}

// What is computed whole anyway, as for a matrix product, is not computed again
// in pieces.
absl::flat_hash_set<const Node*> FindNeededWhole(const Graph& graph) {
  absl::flat_hash_set<const Node*> needed;
  for (const auto& node : std::views::reverse(graph.nodes)) {
    const bool may_take_pieces =
        TakesOnlyPart(*node) || node->Is<ReduceOp>() ||
        (WorksByRows(*node) && !needed.contains(node.get()));
    if (may_take_pieces) continue;
    for (const Tensor& x : node->operands) needed.insert(x.node);
  }
  return needed;
}

}  // namespace

std::optional<int64_t> RowWrittenBy(const Node& node) {
  if (!node.Is<UpdateOp>() || !TakesRowsAtRunTime(node) ||
      node.operands[1].dim(0) != 1 || node.operands[0].dim(0) > kMostRows) {
    return std::nullopt;
  }
  const std::optional<int64_t> row = node.operands[2].AsInteger();
  if (!row) return std::nullopt;
  return std::clamp<int64_t>(*row, 0, node.operands[0].dim(0) - 1);
}

Divisibility::Divisibility(const Graph& graph, double piece_bytes)
    : piece_size_(static_cast<int64_t>(piece_bytes / sizeof(float))) {
  const absl::flat_hash_set<const Node*> needed_whole = FindNeededWhole(graph);
  for (const auto& node : graph.nodes) {
    const Facts facts = Classify(*node, needed_whole.contains(node.get()));
    facts_[node.get()] = facts;
    if (node->Is<ReduceOp>() && !ReducesInPieces(*node))
      NoteComputedWhole(node->operands);
  }
}

bool Divisibility::ReducesInPieces(const Node& node) const {
  return node.Is<ReduceOp>() && node.As<ReduceOp>().monoid &&
         SourceOf(node.operands[0]) == kStored && IsLarge(node.operands[0]) &&
         node.operands[0].dim(0) > 1;
}

Divisibility::Facts Divisibility::Classify(Node& node,
                                           bool is_needed_whole) const {
  if (node.shapes.size() != 1) return {};
  if (node.Is<IotaOp>() || Tensor{&node}.is_splat()) return {kGenerated};
  if (node.Is<ParameterOp>()) return {IsLarge({&node}) ? kStored : kWhole};
  if (RowWrittenBy(node)) return {kStored};
  if (!WorksByRows(node) || TakesOnlyPart(node) || is_needed_whole) {
    return {};
  }
  Facts all = {node.Is<ConcatenateOp, PadOp>() ? kStored : kGenerated};
  for (const Tensor& operand : node.operands) {
    const Facts one = facts_.at(operand.node);
    const bool is_repeated =
        node.Is<ViewOp>() && !IsLarge(operand) && IsLarge({&node});
    all.source = std::max(all.source, is_repeated ? kGenerated : one.source);
    all.depth = std::max(all.depth, one.depth + 1);
  }
  if (all.source == kWhole) all.source = kDerived;
  return all.depth > kLongestChain ? Facts{} : all;
}

// The sum of two gradients is made whole for its norm. An update should then
// read that, and not the two again.
void Divisibility::NoteComputedWhole(Tensors values) {
  while (!values.empty()) {
    const Node* node = values.back().node;
    values.pop_back();
    Facts& known = facts_.at(node);
    if (known.source != kDerived) continue;
    known = {};
    values.insert(values.end(), node->operands.begin(), node->operands.end());
  }
}

}  // namespace sluice::compiler
