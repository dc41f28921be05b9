#include "sluice/compiler/passes/graph_edits.h"

#include <cstddef>
#include <memory>
#include <utility>

namespace sluice::compiler {
namespace {

std::shared_ptr<Graph> DeepCopyOf(const Graph& original) {
  auto copy = std::make_shared<Graph>();
  copy->has_effects = original.has_effects;
  copy->builder = original.builder;
  TensorMap values;
  for (const auto& node : original.nodes) AppendCopy(*copy, *node, values);
  for (const Tensor& x : original.parameters) {
    copy->parameters.push_back(values.at(x));
  }
  for (const Tensor& x : original.results)
    copy->results.push_back(values.at(x));
  return copy;
}

}  // namespace

Tensor AppendNode(Graph& graph, Node node) {
  node.graph = &graph;
  node.memory.resize(node.shapes.size(), MemoryKind::kDevice);
  return {
      graph.nodes.emplace_back(std::make_unique<Node>(std::move(node))).get()};
}

Tensor AppendParameter(Graph& graph, Tensor x, size_t operand) {
  return graph.parameters.emplace_back(
      AppendNode(graph, {.op = ParameterOp{operand},
                         .shapes = {x.shape()},
                         .label = x.node->label}));
}

void AppendCopy(Graph& graph, Node& node, TensorMap& values) {
  Node copy = node;
  for (Tensor& operand : copy.operands) operand = values.at(operand);
  for (auto& region : copy.regions) region = DeepCopyOf(*region);
  Node* added = AppendNode(graph, std::move(copy)).node;
  for (const Tensor& x : node.results()) values[x] = {added, x.index};
}

Users UsersIn(const Graph& graph) {
  Users users;
  for (const auto& node : graph.nodes) {
    for (const Tensor& x : node->operands) users[x].push_back(node.get());
  }
  for (const Tensor& x : graph.results) users[x].push_back(nullptr);
  return users;
}

void ReplaceUses(Graph& graph, const TensorMap& replacements) {
  const auto replace = [&](Tensors& values) {
    for (Tensor& x : values) {
      const auto found = replacements.find(x);
      if (found != replacements.end()) x = found->second;
    }
  };
  for (const auto& node : graph.nodes) replace(node->operands);
  replace(graph.results);
}

}  // namespace sluice::compiler
