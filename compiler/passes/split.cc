#include "sluice/compiler/passes/split.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/loops.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// This many columns, in strips one sector wide, occupy every multiprocessor.
constexpr int64_t kEnoughColumns = 4096;

int64_t PartsOfRows(int64_t results, int64_t terms) {
  constexpr int64_t kShortestPart = 4096;
  if (results >= kMultiprocessors ||
      (results * terms < kLargeArray && terms <= kSmallestSplit))
    return 1;
  return std::min(DivideUp(8 * kMultiprocessors, results),
                  terms / kShortestPart);
}

// A GPU deals the rows out to the parts in turn. With a multiple of 16 parts,
// each round starts on a whole sector, however long the rows are.
int64_t PartsOfColumns(int64_t results, int64_t terms, int64_t row) {
  constexpr int64_t kRound = 16;
  constexpr int64_t kShortestPart = 128;
  const bool is_suited = results >= kEnoughColumns && row % kAlignedRow == 0;
  const bool is_quick =
      results * terms < 4 * kSmallestSplit && results >= 2 * kWarp;
  if (is_suited || is_quick || terms < 32 * kRound) return 1;
  const int64_t parts =
      std::min(kSmallestSplit / results, terms / kShortestPart);
  return std::max(kRound, parts / kRound * kRound);
}

int64_t PartsFor(const Loops& loops, bool goes_back) {
  const int64_t results = Iterations(loops, /*serial=*/false);
  const int64_t terms = Iterations(loops, /*serial=*/true);
  const bool is_row = loops.back().is_serial;
  const int64_t columns = is_row ? 1 : std::min(kAlignedRow, results);
  const bool can_be_held = terms * columns <= kLargestTeam * kMostHeldWords;
  if (results * terms < kSmallestSplit ||
      (goes_back && can_be_held && (is_row || results >= kEnoughColumns / 4))) {
    return 1;
  }
  return is_row ? PartsOfRows(results, terms)
                : PartsOfColumns(results, terms, loops.back().extent);
}

// For each node, the loops of a broadcast that its elements reach, if any do.
absl::flat_hash_map<const Node*, Loops> FindSpreads(const Graph& graph) {
  absl::flat_hash_map<const Node*, Loops> spreads;
  for (const auto& node : std::views::reverse(graph.nodes)) {
    if (const std::optional<Dims> axes = BroadcastAxes(*node)) {
      spreads[node->operands[0].node] =
          LoopsOver(DimsOf(node->shapes[0]), *axes);
    } else if (node->Is<MapOp, ReshapeOp>() && spreads.contains(node.get())) {
      const Loops loops = spreads.at(node.get());
      for (const Tensor& operand : node->operands)
        spreads[operand.node] = loops;
    }
  }
  return spreads;
}

// Returns a node for the parts, and has `total` combine those.
std::unique_ptr<Node> CutIntoParts(Node& total, int64_t parts) {
  auto partial = std::make_unique<Node>(total);
  std::get<ReduceOp>(partial->op).parts = parts;
  for (int i = 0; Shape& shape : partial->shapes) {
    shape = Shape(shape.element_type(), Join({parts}, DimsOf(shape)));
    total.operands[i] = {partial.get(), i};
    ++i;
  }
  std::get<ReduceOp>(total.op).axes = {0};
  return partial;
}

void SplitInGraph(Graph& graph) {
  const absl::flat_hash_map<const Node*, Loops> spreads = FindSpreads(graph);
  for (std::unique_ptr<Node>& node : std::exchange(graph.nodes, {})) {
    if (node->Is<WhileOp, CaseOp>()) {
      for (const auto& region : node->regions) SplitInGraph(*region);
    }
    if (node->Is<ReduceOp>() && node->As<ReduceOp>().may_reorder) {
      const Loops loops = LoopsOf(*node);
      const auto spread = spreads.find(node.get());
      const int64_t parts =
          PartsFor(loops, spread != spreads.end() && spread->second == loops);
      if (parts > 1) graph.nodes.push_back(CutIntoParts(*node, parts));
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace

void SplitReductions(Computation& computation, const CompileOptions& options) {
  SplitInGraph(*computation.graph);
}

}  // namespace sluice::compiler
