#include "sluice/compiler/passes/in_place_calls.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/ir/graph.h"
#include "sluice/compiler/passes/graph_edits.h"

namespace sluice::compiler {
namespace {

using Positions = std::vector<size_t>;

// For each result of the call, the spare operands that it could overwrite and
// is made from. Work that changes the number of elements ends the trail.
std::vector<Positions> SparesBehindResults(const Node& call,
                                           const std::set<size_t>& spare) {
  const Graph& region = *call.regions[0];
  absl::flat_hash_map<const Node*, std::set<size_t>> sources;
  for (const size_t i : spare) sources[region.parameters[i].node] = {i};
  for (const auto& node : region.nodes) {
    if (node->Is<ParameterOp>()) continue;
    std::set<size_t> all;
    for (const Tensor& x : node->operands) {
      if (node->shapes.size() == 1 && x.size() != Tensor{node.get()}.size()) {
        continue;
      }
      const std::set<size_t>& more = sources[x.node];
      all.insert(more.begin(), more.end());
    }
    sources[node.get()] = std::move(all);
  }
  std::vector<Positions> found(call.shapes.size());
  for (size_t j = 0; j < found.size(); ++j) {
    if (call.memory[j] != MemoryKind::kPinnedHost) continue;
    for (const size_t i : sources[region.results[j].node]) {
      if (call.operands[i].shape() == call.shapes[j]) found[j].push_back(i);
    }
  }
  return found;
}

// `first`, and then the other numbers below `count`.
Positions LedBy(Positions first, size_t count) {
  const absl::flat_hash_set<size_t> taken(first.begin(), first.end());
  for (size_t i = 0; i < count; ++i) {
    if (!taken.contains(i)) first.push_back(i);
  }
  return first;
}

template <typename T>
void Rearrange(std::vector<T>& items, const Positions& order) {
  const std::vector<T> before = items;
  for (size_t i = 0; i < order.size(); ++i) items[i] = before[order[i]];
}

// The results with the least choice go first, and each takes the operand that
// the fewest want. So Adam's moments take their old selves, and its update is
// left with the gradient.
void PairWithSpares(Node& call, const std::set<size_t>& spare,
                    TensorMap& moved) {
  const std::vector<Positions> choices = SparesBehindResults(call, spare);
  std::vector<int> demand(call.operands.size());
  for (const Positions& each : choices) {
    for (const size_t i : each) ++demand[i];
  }
  Positions turns(choices.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::ranges::stable_sort(turns, {},
                           [&](size_t j) { return choices[j].size(); });
  Positions operands, results;
  std::vector<bool> is_taken(call.operands.size());
  for (const size_t j : turns) {
    std::optional<size_t> best;
    for (const size_t i : choices[j]) {
      if (!is_taken[i] && (!best || demand[i] < demand[*best])) best = i;
    }
    if (!best) continue;
    is_taken[*best] = true;
    operands.push_back(*best);
    results.push_back(j);
  }
  std::get<HostCallOp>(call.op).updated_count = operands.size();
  operands = LedBy(std::move(operands), call.operands.size());
  results = LedBy(std::move(results), call.shapes.size());
  Graph& region = *call.regions[0];
  Rearrange(call.operands, operands);
  Rearrange(region.parameters, operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    region.parameters[i].node->op = ParameterOp{i};
  }
  Rearrange(call.shapes, results);
  Rearrange(call.memory, results);
  Rearrange(region.results, results);
  for (size_t j = 0; j < results.size(); ++j) {
    moved[{&call, static_cast<int>(results[j])}] = {&call, static_cast<int>(j)};
  }
}

// `writable` has the parameters that the graph may overwrite.
void PairInGraph(Graph& graph, const absl::flat_hash_set<Tensor>& writable) {
  const auto is_computation = [](const Node& node) {
    return node.Is<HostCallOp>() && !node.regions.empty();
  };
  const bool has_any = std::ranges::any_of(
      graph.nodes, [&](const auto& node) { return is_computation(*node); });
  const Users users = has_any ? UsersIn(graph) : Users();
  TensorMap moved;
  for (const auto& node : graph.nodes) {
    // Earlier calls have rearranged their results, and `users` has not.
    std::set<size_t> spare;
    for (size_t i = 0; i < node->operands.size(); ++i) {
      Tensor& x = node->operands[i];
      const bool has_one_reader = has_any && users.at(x).size() == 1;
      if (const auto found = moved.find(x); found != moved.end()) {
        x = found->second;
      }
      if (has_one_reader && x.memory() == MemoryKind::kPinnedHost &&
          (writable.contains(x) ||
           x.node->Is<TransferOp, HostCallOp, WriteWindowOp, WhileOp,
                      CaseOp>())) {
        spare.insert(i);
      }
    }
    if (is_computation(*node)) {
      PairWithSpares(*node, spare, moved);
    } else if (node->Is<WhileOp>()) {
      const Tensors& state = node->regions[0]->parameters;
      PairInGraph(*node->regions[0],
                  {state.begin(), state.begin() + std::ssize(node->shapes)});
    } else if (node->Is<CaseOp>()) {
      for (const auto& branch : node->regions) PairInGraph(*branch, {});
    }
  }
  for (Tensor& x : graph.results) {
    if (const auto found = moved.find(x); found != moved.end()) {
      x = found->second;
    }
  }
}

}  // namespace

void UpdateHostArraysInPlace(Computation& computation) {
  absl::flat_hash_set<Tensor> donated;
  for (size_t i = 0; i < computation.parameters.size(); ++i) {
    if (!computation.parameters[i].donatable) continue;
    donated.insert(computation.graph->parameters[i]);
  }
  PairInGraph(*computation.graph, donated);
}

}  // namespace sluice::compiler
