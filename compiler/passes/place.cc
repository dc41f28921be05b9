#include "sluice/compiler/passes/place.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using enum MemoryKind;

Tensor Append(Graph& graph, Node node) {
  node.graph = &graph;
  return {
      graph.nodes.emplace_back(std::make_unique<Node>(std::move(node))).get()};
}

Node TransferOf(Tensor x, MemoryKind kind) {
  return {.op = Op::kTransfer,
          .operands = {x},
          .shapes = {x.shape()},
          .memory = {kind},
          .label = x.node->label};
}

// Whether the node is a dynamic slice, or an update of one, that the runtime
// can do across the link.
bool MovesWindow(const Node& node) {
  constexpr int kMostDimensions = 6;
  const bool updates = node.Is<UpdateOp>() && node.numbers[0] == kWindow;
  if (!updates && !node.Is<ViewOp>()) return false;
  const Tensor array = node.operands[0];
  const Dims window =
      updates ? node.operands[1].dims() : DimsOf(node.shapes[0]);
  const Dims axes = Range(0, array.rank());
  if (axes.empty() || axes.size() > kMostDimensions ||
      node.map.offset_axes != axes || window.size() != axes.size()) {
    return false;
  }
  const Shape start(node.operands.back().type() == ElementType::kS64
                        ? ElementType::kS64
                        : ElementType::kS32,
                    {});
  return !IsPacked(array.type()) && std::ranges::all_of(axes, [&](int64_t i) {
    return (window[i] == 1 || node.map.axes[i] == i) &&
           node.operands[(updates ? 2 : 1) + i].shape() == start;
  });
}

// A host call's result stays on the host unless something wants it elsewhere.
void PlaceHostResults(Graph& graph) {
  absl::flat_hash_set<Tensor> leaves(graph.results.begin(),
                                     graph.results.end());
  for (const auto& node : std::views::reverse(graph.nodes)) {
    for (const Tensor& result : node->results()) {
      const bool in_place = std::cmp_less(result.index, node->updated_count());
      if (!node->Is<HostCallOp>() || (leaves.contains(result) && !in_place))
        continue;
      node->memory[result.index] = kPinnedHost;
    }
    for (int i = 0; i < std::ssize(node->operands); ++i) {
      const bool forwards = node->Is<BarrierOp>() || ContiguousStart(*node);
      const bool stays =
          forwards ? !leaves.contains(Tensor{node.get(), i})
                   : node->Is<HostCallOp>() ||
                         (node->Is<TransferOp>() && node->memory[0] != kDevice);
      if (!stays) leaves.insert(node->operands[i]);
    }
    if (!node->Is<WhileOp>() && !node->Is<CaseOp>()) continue;
    for (const auto& region : node->regions) PlaceHostResults(*region);
  }
}

// A result leaves the device if any region, or a loop's first state, puts it on
// the host. None ever returns, so this ends.
void Infer(Graph& graph);
void InferThroughRegions(Node& node) {
  const bool loops = node.Is<WhileOp>();
  const auto meet = [&](const Tensors& values) {
    bool changed = false;
    for (size_t i = 0; i < node.memory.size(); ++i) {
      if (node.memory[i] != kDevice || values[i].memory() == kDevice) continue;
      node.memory[i] = values[i].memory();
      changed = true;
    }
    return changed;
  };
  const auto enter = [&](Graph& region) {
    for (const Tensor& parameter : region.parameters) {
      const size_t i = parameter.node->numbers[0];
      parameter.node->memory = {loops && i < node.memory.size()
                                    ? node.memory[i]
                                    : node.operands[i].memory()};
    }
    Infer(region);
  };
  if (!loops) {
    for (const auto& branch : node.regions) {
      enter(*branch);
      meet(branch->results);
    }
    return;
  }
  meet(node.operands);
  do {
    enter(*node.regions[0]);
  } while (meet(node.regions[0]->results));
  if (node.regions.size() > 1) enter(*node.regions[1]);
}

void Infer(Graph& graph) {
  for (const auto& node : graph.nodes) {
    if (node->Is<WhileOp>() || node->Is<CaseOp>()) {
      InferThroughRegions(*node);
    } else if (node->Is<BarrierOp>() || ContiguousStart(*node)) {
      for (size_t i = 0; i < node->memory.size(); ++i) {
        node->memory[i] = node->operands[i].memory();
      }
    } else if (node->Is<UpdateOp>() && MovesWindow(*node)) {
      const bool pinned = node->operands[0].memory() == kPinnedHost ||
                          node->operands[1].memory() == kPinnedHost;
      node->memory = {pinned ? kPinnedHost : kDevice};
    }
  }
}

// Gives each node its operands in the memory that it needs them in.
class Connector {
 public:
  explicit Connector(Graph& graph) : graph_(graph) {}

  void Run(const std::vector<MemoryKind>& results) {
    for (auto& node : std::exchange(graph_.nodes, {})) {
      for (Tensor& operand : node->operands) operand = Current(operand);
      Connect(*node);
      graph_.nodes.push_back(std::move(node));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      graph_.results[i] = In(results[i], Current(graph_.results[i]));
    }
    graph_.RemoveDeadNodes();
  }

 private:
  void Connect(Node& node) {
    Tensors& operands = node.operands;
    size_t settled = 0;  // The operands after these go to the device.
    if (node.Is<TransferOp>()) {
      if (operands[0].memory() == node.memory[0])
        replaced_[{&node}] = operands[0];
      settled = operands.size();
    } else if (node.Is<BarrierOp>()) {
      // It is there to hold back computation, not the copy that feeds that.
      for (const Tensor& result : node.results()) {
        if (result.memory() != kDevice)
          replaced_[result] = operands[result.index];
      }
      settled = operands.size();
    } else if (node.Is<HostCallOp>()) {
      for (Tensor& operand : operands) {
        if (operand.memory() == kDevice) operand = BeforeTransfer(operand);
      }
      for (size_t i = 0; i < node.updated_count(); ++i)
        operands[i] = In(kPinnedHost, operands[i]);
      settled = operands.size();
    } else if (node.Is<WhileOp>() || node.Is<CaseOp>()) {
      ConnectRegions(node);
      settled = operands.size();
    } else if (ContiguousStart(node)) {
      settled = 1;
    } else if (node.Is<ViewOp>() && operands[0].memory() == kPinnedHost &&
               MovesWindow(node)) {
      node.op = Op::kReadWindow;
      settled = 1;
    } else if (node.Is<UpdateOp>() && node.memory[0] == kPinnedHost) {
      node.op = Op::kWriteWindow;
      operands[0] = In(kPinnedHost, operands[0]);
      if (operands[1].memory() != kDevice)
        operands[1] = BeforeTransfer(operands[1]);
      settled = operands[1].memory() == kUnpinnedHost ? 1 : 2;
    }
    for (Tensor& operand : operands | std::views::drop(settled)) {
      operand = In(kDevice, operand);
    }
  }

  void ConnectRegions(Node& node) {
    if (node.Is<CaseOp>()) {
      node.operands[0] = In(kDevice, node.operands[0]);
      for (const auto& branch : node.regions)
        Connector(*branch).Run(node.memory);
      return;
    }
    for (size_t i = 0; i < node.memory.size(); ++i) {
      node.operands[i] = In(node.memory[i], node.operands[i]);
    }
    Connector(*node.regions[0]).Run(node.memory);
    if (node.regions.size() > 1) Connector(*node.regions[1]).Run({kDevice});
  }

  Tensor Current(Tensor x) const {
    const auto found = replaced_.find(x);
    return found == replaced_.end() ? x : found->second;
  }

  Tensor In(MemoryKind kind, Tensor x) {
    if (x.memory() == kind) return x;
    const auto [copy, is_new] = copies_.try_emplace({x, kind});
    if (is_new) copy->second = Append(graph_, TransferOf(x, kind));
    return copy->second;
  }

  // For a user that reaches any memory itself: where a copy came from.
  Tensor BeforeTransfer(Tensor x) {
    if (x.node->Is<TransferOp>()) return x.node->operands[0];
    if (!x.node->Is<ReshapeOp>() ||
        x.node->operands[0] !.node->Is<TransferOp>()) {
      return x;
    }
    Node reshape = *x.node;
    reshape.operands = {x.node->operands[0].node->operands[0]};
    reshape.memory = {reshape.operands[0].memory()};
    return Append(graph_, std::move(reshape));
  }

  Graph& graph_;
  absl::flat_hash_map<Tensor, Tensor> replaced_;
  absl::flat_hash_map<std::pair<Tensor, MemoryKind>, Tensor> copies_;
};

}  // namespace

void Place(Graph& graph, const std::vector<MemoryKind>& parameters,
           const std::vector<MemoryKind>& results) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    graph.parameters[i].node->memory = {parameters[i]};
  }
  for (size_t i = 0; i < results.size(); ++i) {
    graph.results[i] = Append(graph, TransferOf(graph.results[i], results[i]));
  }
  PlaceHostResults(graph);
  Infer(graph);
  Connector(graph).Run(results);
}

}  // namespace sluice::compiler
