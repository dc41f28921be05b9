#include "sluice/compiler/passes/trailing_calls.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/passes/graph_edits.h"

namespace sluice::compiler {
namespace {

constexpr int64_t kCallsTogether = 2;

// A loop's body, cut in two.
struct Halves {
  absl::flat_hash_set<const Node*> back;
  Tensors handed;  // What the back reads of the front, or of its state.
};

// Whether the body only writes parts of that array of its state.
bool IsOnlyFilledIn(const Graph& body, const Users& users, size_t i) {
  const Node& update = *body.results[i].node;
  return update.Is<UpdateOp>() && update.shapes.size() == 1 &&
         update.operands[0] == body.parameters[i] &&
         users.at(body.parameters[i]).size() == 1 &&
         users.at(body.results[i]).size() == 1;
}

// Whether a value is the same in every pass, and so need not be handed on.
bool IsInvariant(const Graph& body, Tensor x) {
  if (!x.node->Is<ParameterOp>()) return x.node->Is<ConstantOp, IotaOp>();
  return x.node->As<ParameterOp>().operand >= body.results.size();
}

std::optional<Halves> FindHalves(const Node& loop) {
  const Graph& body = *loop.regions[0];
  const auto is_call = [](const auto& node) {
    return node->template Is<HostCallOp>();
  };
  if (loop.As<WhileOp>().trip_count.value_or(0) < kCallsTogether ||
      body.has_effects || std::ranges::none_of(body.nodes, is_call)) {
    return std::nullopt;
  }
  const Users users = UsersIn(body);
  absl::flat_hash_set<const Node*> needed_next;
  absl::flat_hash_set<Tensor> filled;
  for (size_t i = 0; i < body.results.size(); ++i) {
    if (IsOnlyFilledIn(body, users, i)) {
      filled.insert(body.parameters[i]);
    } else {
      needed_next.insert(body.results[i].node);
    }
  }
  for (const auto& node : std::views::reverse(body.nodes)) {
    if (!needed_next.contains(node.get())) continue;
    for (const Tensor& x : node->operands) needed_next.insert(x.node);
  }
  Halves halves;
  absl::flat_hash_set<Tensor> handed;
  const auto is_back = [&](Tensor x) { return halves.back.contains(x.node); };
  for (const auto& node : body.nodes) {
    if (needed_next.contains(node.get()) ||
        !(is_call(node) || std::ranges::any_of(node->operands, is_back))) {
      continue;
    }
    halves.back.insert(node.get());
    for (const Tensor& x : node->operands) {
      if (is_back(x) || filled.contains(x) || IsInvariant(body, x)) continue;
      if (handed.insert(x).second) halves.handed.push_back(x);
    }
  }
  return halves.back.empty() ? std::nullopt : std::optional(std::move(halves));
}

// Writes halves of the old body into a graph.
class HalfWriter {
 public:
  // `operands` are the old loop's, as values of `graph`.
  HalfWriter(Graph& graph, const Graph& body, const Halves& halves,
             Tensors operands)
      : graph_(graph),
        body_(body),
        halves_(halves),
        operands_(std::move(operands)) {}

  // The state as it is now, and then what the loop captures.
  Tensors& operands() { return operands_; }

  // Returns what the fronts hand on, one after the other.
  Tensors Fronts(int64_t count) {
    Tensors handed;
    for (int64_t i = 0; i < count; ++i) {
      TensorMap values = Parameters();
      Write(/*back=*/false, values);
      for (const Tensor& x : halves_.handed) handed.push_back(values.at(x));
    }
    return handed;
  }

  void Backs(int64_t count, const Tensors& handed) {
    auto next = handed.begin();
    for (int64_t i = 0; i < count; ++i) {
      TensorMap values = Parameters();
      for (const Tensor& x : halves_.handed) values[x] = *next++;
      Write(/*back=*/true, values);
    }
  }

 private:
  TensorMap Parameters() const {
    TensorMap values;
    for (const Tensor& x : body_.parameters) {
      values[x] = operands_[x.node->As<ParameterOp>().operand];
    }
    return values;
  }

  void Write(bool back, TensorMap& values) {
    for (const auto& node : body_.nodes) {
      if (node->Is<ParameterOp>()) continue;
      if (node->Is<ConstantOp, IotaOp>() ||
          halves_.back.contains(node.get()) == back) {
        AppendCopy(graph_, *node, values);
      }
    }
    for (size_t i = 0; i < body_.results.size(); ++i) {
      if (halves_.back.contains(body_.results[i].node) != back) continue;
      operands_[i] = values.at(body_.results[i]);
    }
  }

  Graph& graph_;
  const Graph& body_;
  const Halves& halves_;
  Tensors operands_;
};

// Appends what replaces the loop, and returns its results.
Tensors AppendTrailingLoop(Graph& graph, const Node& loop,
                           const Halves& halves) {
  const Graph& old_body = *loop.regions[0];
  const int64_t trips = *loop.As<WhileOp>().trip_count;
  const auto state_size = std::ssize(loop.shapes);
  HalfWriter outer(graph, old_body, halves, loop.operands);
  Tensors handed = outer.Fronts(kCallsTogether);
  if (const int64_t passes = trips / kCallsTogether - 1; passes > 0) {
    // The new state is what is handed on, and then the old state.
    Tensors operands = handed;
    operands.insert(operands.end(), outer.operands().begin(),
                    outer.operands().end());
    auto body = std::make_shared<Graph>();
    body->builder = graph.builder;
    for (size_t i = 0; i < operands.size(); ++i) {
      AppendParameter(*body, operands[i], i);
    }
    const auto rest = body->parameters.begin() + std::ssize(handed);
    HalfWriter inner(*body, old_body, halves, {rest, body->parameters.end()});
    inner.Backs(kCallsTogether, {body->parameters.begin(), rest});
    body->results = inner.Fronts(kCallsTogether);
    body->results.insert(body->results.end(), inner.operands().begin(),
                         inner.operands().begin() + state_size);
    body->RemoveDeadNodes();
    const Tensors results = graph
                                .Append({.op = WhileOp{passes},
                                         .operands = operands,
                                         .shapes = ShapesOf(body->results),
                                         .regions = {body},
                                         .label = loop.label})
                                ->results();
    std::copy(results.begin(), results.end() - state_size, handed.begin());
    std::copy(results.end() - state_size, results.end(),
              outer.operands().begin());
  }
  const Tensors last = outer.Fronts(trips % kCallsTogether);
  outer.Backs(kCallsTogether, handed);
  outer.Backs(trips % kCallsTogether, last);
  return {outer.operands().begin(), outer.operands().begin() + state_size};
}

// Returns whether it changed any loop. A loop around such a one is left alone,
// since each level would multiply the size of the code.
bool TrailIn(Graph& graph) {
  bool changed = false;
  TensorMap replaced;
  std::vector<std::unique_ptr<Node>> old_loops;
  for (auto& node : std::exchange(graph.nodes, {})) {
    bool changed_inside = false;
    if (node->Is<WhileOp, CaseOp>()) {
      for (const auto& region : node->regions)
        changed_inside |= TrailIn(*region);
    }
    const std::optional<Halves> halves = node->Is<WhileOp>() && !changed_inside
                                             ? FindHalves(*node)
                                             : std::nullopt;
    changed |= changed_inside || halves;
    if (!halves) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (Tensor& x : node->operands) {
      if (replaced.contains(x)) x = replaced.at(x);
    }
    const Tensors results = AppendTrailingLoop(graph, *node, *halves);
    for (const Tensor& x : node->results()) replaced[x] = results[x.index];
    old_loops.push_back(std::move(node));
  }
  if (!old_loops.empty()) {
    ReplaceUses(graph, replaced);
    graph.RemoveDeadNodes();
  }
  return changed;
}

}  // namespace

void LetHostCallsTrail(Graph& graph) { TrailIn(graph); }

}  // namespace sluice::compiler
