#include "sluice/compiler/passes/place.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/graph_edits.h"
#include "sluice/compiler/passes/host_work.h"
#include "sluice/compiler/passes/in_place_calls.h"
#include "sluice/compiler/passes/trailing_calls.h"

namespace sluice::compiler {
namespace {

using enum MemoryKind;

Node TransferOf(Tensor x, MemoryKind kind) {
  return {.op = TransferOp{},
          .operands = {x},
          .shapes = {x.shape()},
          .memory = {kind},
          .label = x.node->label};
}

// A host call's result stays on the host unless something wants it elsewhere.
void PlaceHostResults(Graph& graph) {
  absl::flat_hash_set<Tensor> wanted_elsewhere(graph.results.begin(),
                                               graph.results.end());
  for (const auto& node : std::views::reverse(graph.nodes)) {
    for (const Tensor& result : node->results()) {
      const bool in_place = std::cmp_less(result.index, node->updated_count());
      if (!node->Is<HostCallOp>() ||
          (wanted_elsewhere.contains(result) && !in_place))
        continue;
      node->memory[result.index] = kPinnedHost;
    }
    for (int i = 0; i < std::ssize(node->operands); ++i) {
      const bool forwards = node->Is<BarrierOp>() || ContiguousStart(*node);
      const bool stays =
          forwards ? !wanted_elsewhere.contains(Tensor{node.get(), i})
                   : node->Is<HostCallOp>() ||
                         (node->Is<TransferOp>() && node->memory[0] != kDevice);
      if (!stays) wanted_elsewhere.insert(node->operands[i]);
    }
    if (!node->Is<WhileOp, CaseOp>()) continue;
    for (const auto& region : node->regions) PlaceHostResults(*region);
  }
}

// Carries each value's kind of memory forward, through the nodes that leave a
// value where it is.
void InferMemory(Graph& graph);

// A result leaves the device if any region, or a loop's first state, puts it on
// the host. None ever moves back, so repeating this for a loop comes to an end.
void InferThroughRegions(Node& node) {
  const bool loops = node.Is<WhileOp>();
  const auto follow_to_host = [&](const Tensors& values) {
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
      const size_t i = parameter.node->As<ParameterOp>().operand;
      parameter.node->memory = {loops && i < node.memory.size()
                                    ? node.memory[i]
                                    : node.operands[i].memory()};
    }
    InferMemory(region);
  };
  if (!loops) {
    for (const auto& branch : node.regions) {
      enter(*branch);
      follow_to_host(branch->results);
    }
    return;
  }
  follow_to_host(node.operands);
  do {
    enter(*node.regions[0]);
  } while (follow_to_host(node.regions[0]->results));
  if (node.regions.size() > 1) enter(*node.regions[1]);
}

void InferMemory(Graph& graph) {
  for (const auto& node : graph.nodes) {
    if (node->Is<WhileOp, CaseOp>()) {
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
class CopyInserter {
 public:
  explicit CopyInserter(Graph& graph) : graph_(graph) {}

  void Run(const std::vector<MemoryKind>& results) {
    for (auto& node : std::exchange(graph_.nodes, {})) {
      for (Tensor& operand : node->operands) operand = Current(operand);
      SupplyOperands(*node);
      graph_.nodes.push_back(std::move(node));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      graph_.results[i] = CopyIn(results[i], Current(graph_.results[i]));
    }
    graph_.RemoveDeadNodes();
  }

 private:
  void SupplyOperands(Node& node) {
    Tensors& operands = node.operands;
    size_t settled = 0;  // The operands after these go to the device.
    if (node.Is<TransferOp>()) {
      // What has come from there need not be copied back.
      if (node.memory[0] != kDevice && operands[0].node->Is<TransferOp>() &&
          operands[0].node->operands[0].memory() == node.memory[0]) {
        operands[0] = operands[0].node->operands[0];
      }
      if (operands[0].memory() == node.memory[0])
        replaced_[{&node}] = operands[0];
      settled = operands.size();
    } else if (node.Is<BarrierOp>()) {
      // A barrier holds back computation. Values on the host go around it, so
      // that their copies can start early.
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
        operands[i] = CopyIn(kPinnedHost, operands[i]);
      settled = operands.size();
    } else if (node.Is<WhileOp, CaseOp>()) {
      SupplyRegions(node);
      settled = operands.size();
    } else if (ContiguousStart(node)) {
      settled = 1;
    } else if (node.Is<ViewOp>() && operands[0].memory() == kPinnedHost &&
               MovesWindow(node)) {
      node.op = ReadWindowOp{};
      settled = 1;
    } else if (node.Is<UpdateOp>() && node.memory[0] == kPinnedHost) {
      node.op = WriteWindowOp{};
      operands[0] = CopyIn(kPinnedHost, operands[0]);
      if (operands[1].memory() != kDevice)
        operands[1] = BeforeTransfer(operands[1]);
      settled = operands[1].memory() == kUnpinnedHost ? 1 : 2;
    }
    for (Tensor& operand : operands | std::views::drop(settled)) {
      operand = CopyIn(kDevice, operand);
    }
  }

  void SupplyRegions(Node& node) {
    if (node.Is<CaseOp>()) {
      node.operands[0] = CopyIn(kDevice, node.operands[0]);
      for (const auto& branch : node.regions)
        CopyInserter(*branch).Run(node.memory);
      return;
    }
    for (size_t i = 0; i < node.memory.size(); ++i) {
      node.operands[i] = CopyIn(node.memory[i], node.operands[i]);
    }
    CopyInserter(*node.regions[0]).Run(node.memory);
    if (node.regions.size() > 1) CopyInserter(*node.regions[1]).Run({kDevice});
  }

  // What stands for `x`, now that needless nodes are bypassed.
  Tensor Current(Tensor x) const {
    const auto found = replaced_.find(x);
    return found == replaced_.end() ? x : found->second;
  }

  // Returns `x` if it is in that memory, and otherwise its one copy there.
  Tensor CopyIn(MemoryKind kind, Tensor x) {
    if (x.memory() == kind) return x;
    const auto [copy, is_new] = copies_.try_emplace({x, kind});
    if (is_new) copy->second = {graph_.Append(TransferOf(x, kind))};
    return copy->second;
  }

  // If `x` is a copy, returns the original. This serves users that can reach
  // any kind of memory themselves.
  Tensor BeforeTransfer(Tensor x) {
    if (x.node->Is<TransferOp>()) return x.node->operands[0];
    if (!x.node->Is<ReshapeOp>() ||
        !x.node->operands[0].node->Is<TransferOp>()) {
      return x;
    }
    Node reshape = *x.node;
    reshape.operands = {x.node->operands[0].node->operands[0]};
    reshape.memory = {reshape.operands[0].memory()};
    return {graph_.Append(std::move(reshape))};
  }

  Graph& graph_;
  absl::flat_hash_map<Tensor, Tensor> replaced_;
  absl::flat_hash_map<std::pair<Tensor, MemoryKind>, Tensor> copies_;
};

}  // namespace

bool MovesWindow(const Node& node) {
  constexpr int kMostDimensions = 6;
  const bool updates =
      node.Is<UpdateOp>() && node.As<UpdateOp>().kind == UpdateKind::kWindow;
  if (!updates && !node.Is<ViewOp>()) return false;
  const Tensor array = node.operands[0];
  const Dims window =
      updates ? node.operands[1].dims() : DimsOf(node.shapes[0]);
  const Dims axes = Range(0, array.rank());
  if (axes.empty() || axes.size() > kMostDimensions ||
      node.view_map()->offset_axes != axes || window.size() != axes.size()) {
    return false;
  }
  const Shape start(node.operands.back().type() == ElementType::kS64
                        ? ElementType::kS64
                        : ElementType::kS32,
                    {});
  return !IsPacked(array.type()) && std::ranges::all_of(axes, [&](int64_t i) {
    return (window[i] == 1 || node.view_map()->axes[i] == i) &&
           node.operands[(updates ? 2 : 1) + i].shape() == start;
  });
}

void Place(Computation& computation, const CompileOptions& options) {
  Graph& graph = *computation.graph;
  // The offload planner needs each loop as it handed it over.
  if (!options.fit) LetHostCallsTrail(graph);
  for (size_t i = 0; i < computation.parameters.size(); ++i) {
    graph.parameters[i].node->memory = {computation.parameters[i].memory_kind};
  }
  // These copies say where the results are wanted. Those that turn out to move
  // nothing are dropped again.
  std::vector<MemoryKind> results;
  for (size_t i = 0; i < computation.results.size(); ++i) {
    results.push_back(computation.results[i].memory_kind);
    graph.results[i] = {graph.Append(TransferOf(graph.results[i], results[i]))};
  }
  PlaceHostResults(graph);
  InferMemory(graph);
  if (MoveWorkToHost(graph)) {
    PlaceHostResults(graph);
    InferMemory(graph);
  }
  CopyInserter(graph).Run(results);
  UpdateHostArraysInPlace(computation);
  computation.is_placed = true;
}

}  // namespace sluice::compiler
