#include "sluice/compiler/passes/epilogues.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/loops.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// Where the last axes of `dims` begin that have `size` elements in all, if any
// do.
std::optional<int64_t> StartOfLast(const Dims& dims, int64_t size) {
  int64_t start = std::ssize(dims);
  int64_t product = 1;
  while (product < size) product *= dims[--start];
  return product == size ? std::optional(start) : std::nullopt;
}

// If `x` repeats one row of that length, this returns the row.
std::optional<Tensor> RepeatedRow(Tensor x, int64_t length) {
  if (x.is_splat()) return std::nullopt;
  if (x.size() == length) return x;
  const std::optional<Dims> spread = BroadcastAxes(*x.node);
  if (!spread || LoopsOver(x.dims(), *spread) !=
                     Loops{{x.size() / length, true}, {length, false}}) {
    return std::nullopt;
  }
  return x.node->operands[0];
}

class EpilogueFolder {
 public:
  explicit EpilogueFolder(Graph& graph) : graph_(graph) {
    for (const Tensor& result : graph.results) ++users_[result.node];
    for (const auto& node : graph.nodes) {
      for (const Tensor& operand : node->operands) ++users_[operand.node];
    }
  }

  void Run() {
    for (std::unique_ptr<Node>& node : std::exchange(graph_.nodes, {})) {
      if (node->Is<WhileOp, CaseOp>()) {
        for (const auto& region : node->regions) EpilogueFolder(*region).Run();
      }
      if (node->Is<ViewOp>()) FoldTransposition(*node);
      if (node->Applies(Function::kAdd) && !FoldBias(*node, 0))
        FoldBias(*node, 1);
      graph_.nodes.push_back(std::move(node));
    }
    graph_.RemoveDeadNodes();
  }

 private:
  // The product without a bias that `x` is, if nothing else uses either.
  Node* SoleProduct(Tensor x) {
    while (x.node->Is<ReshapeOp>() && users_[x.node] == 1)
      x = x.node->operands[0];
    const bool suits = x.node->Is<GemmOp>() && users_[x.node] == 1 &&
                       x.node->operands.size() == 2 && IsReal(x.type());
    return suits ? x.node : nullptr;
  }

  Tensor Append(Node node) {
    Node* added = graph_.Append(std::move(node));
    users_[added] = 1;
    return {added};
  }

  Tensor Reshaped(Tensor x, const Dims& dims) {
    if (x.dims() == dims) return x;
    return Append({.op = ReshapeOp{},
                   .operands = {x},
                   .shapes = {Shape(x.type(), dims)},
                   .memory = {x.memory()},
                   .label = x.node->label,
                   .graph = &graph_});
  }

  // If the view goes down the product's columns, the product is made
  // transposed, as b's transpose times a's. The view then moves whole rows, or
  // nothing.
  void FoldTransposition(Node& view) {
    Node* product = SoleProduct(view.operands[0]);
    ViewMap map = view.As<ViewOp>().map;
    if (product == nullptr || !map.offset_axes.empty()) return;
    const Dims array = view.operands[0].dims();
    Dims matrices = DimsOf(product->shapes[0]);
    const std::optional<int64_t> columns = StartOfLast(array, matrices.back());
    const std::optional<int64_t> rows =
        StartOfLast(array, Product({matrices.end() - 2, matrices.end()}));
    Dims moving = map.axes;
    std::erase(moving, ViewMap::kNoAxis);
    if (!rows || !columns || moving.empty() || moving.back() < *rows ||
        moving.back() >= *columns)
      return;

    GemmOp op = product->As<GemmOp>();
    op.transpose_a = !std::exchange(op.transpose_b, !op.transpose_a);
    product->op = op;
    std::ranges::reverse(product->operands);
    std::reverse(matrices.end() - 2, matrices.end());
    product->shapes[0] = Shape(product->shapes[0].element_type(), matrices);

    Dims order = Range(0, std::ssize(array));
    std::rotate(order.begin() + *rows, order.begin() + *columns, order.end());
    for (int64_t& axis : map.axes) {
      if (axis != ViewMap::kNoAxis)
        axis = std::ranges::find(order, axis) - order.begin();
    }
    map.starts = Pick(map.starts, order);
    view.op = ViewOp{std::move(map)};
    view.operands[0] = Reshaped({product}, Pick(array, order));
  }

  // The product moves to the sum's place, since the bias may come after it.
  bool FoldBias(Node& sum, size_t side) {
    const Node* product = SoleProduct(sum.operands[side]);
    if (product == nullptr) return false;
    const int64_t columns = product->shapes[0].dimensions().back();
    const std::optional<Tensor> row =
        RepeatedRow(sum.operands[1 - side], columns);
    if (!row) return false;
    Node biased = *product;
    biased.operands.push_back(Reshaped(*row, {columns}));
    sum.op = ReshapeOp{};
    sum.operands = {Append(std::move(biased))};
    return true;
  }

  Graph& graph_;
  absl::flat_hash_map<const Node*, int> users_;
};

}  // namespace

void FoldEpilogues(Computation& computation, const CompileOptions& options) {
  EpilogueFolder(*computation.graph).Run();
}

}  // namespace sluice::compiler
