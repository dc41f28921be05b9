#include "sluice/compiler/ir/builder.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "sluice/compiler/base/refusal.h"

namespace sluice::compiler {
namespace {

// It covers the attributes in which many nodes of one graph may differ.
struct HashOfNode {
  size_t operator()(const Node* node) const {
    size_t attributes = 0;
    if (node->Is<ConstantOp>()) {
      attributes = absl::HashOf(node->As<ConstantOp>().bytes);
    } else if (const ViewMap* map = node->view_map()) {
      attributes = absl::HashOf(map->starts);
    }
    return absl::HashOf(node->op.index(), attributes, node->operands,
                        node->shapes[0].dimensions());
  }
};

struct SameNode {
  bool operator()(const Node* a, const Node* b) const {
    return a->op == b->op && a->operands == b->operands &&
           a->shapes == b->shapes;
  }
};

// Whether an equal node can stand in for this one. Copies and barriers are left
// out, because a program that repeats them does so to save memory.
bool MayShare(const Node& node) {
  return node.regions.empty() &&
         node.Is<ConstantOp, IotaOp, MapOp, ViewOp, ReshapeOp, PadOp,
                 ConcatenateOp, ReduceOp, UpdateOp, GemmOp, SortOp, RoutineOp,
                 ScanOp>();
}

void CheckShape(const Shape& shape) {
  if (const absl::Status valid = shape.Validate(); !valid.ok()) {
    Malformed(valid.message());
  }
  int64_t size = 1;
  for (const int64_t dim : shape.dimensions()) {
    size = Times(size, std::max<int64_t>(dim, 1));
  }
}

}  // namespace

// A graph that is being built.
struct Builder::Frame {
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  absl::flat_hash_set<Node*, HashOfNode, SameNode> shared;
  absl::flat_hash_map<Tensor, Tensor> captured;
};

Builder::Builder() = default;
Builder::~Builder() = default;

std::shared_ptr<Graph> Builder::Region(const std::vector<Shape>& parameters,
                                       Body body) {
  const size_t depth = frames_.size();
  std::shared_ptr<Graph> graph =
      frames_.emplace_back(std::make_unique<Frame>())->graph;
  graph->builder = this;
  for (const Shape& shape : parameters) {
    const size_t position = graph->parameters.size();
    graph->parameters.push_back(
        {Insert({.op = ParameterOp{position}, .shapes = {shape}}, depth)});
  }
  for (const Tensor& result : body(EmptyAsConstants(graph->parameters))) {
    graph->results.push_back(BringInto(result, depth));
  }
  frames_.pop_back();
  graph->RemoveDeadNodes();
  return graph;
}

Tensor Builder::BringInto(Tensor tensor, size_t depth) {
  Frame& frame = *frames_[depth];
  if (tensor.node->graph == frame.graph.get()) return tensor;
  if (tensor.is_splat() || tensor.node->Is<IotaOp>()) {
    return {Insert(*tensor.node, depth)};
  }
  Require(depth > 0, "a value is used outside its region");
  const auto [found, is_new] = frame.captured.try_emplace(tensor);
  if (is_new) {
    found->second = {
        Insert({.op = ParameterOp{}, .shapes = {tensor.shape()}}, depth)};
    frame.graph->parameters.push_back(found->second);
    frame.graph->captures.push_back(tensor);
  }
  return found->second;
}

Node* Builder::Insert(Node node, size_t depth) {
  Frame& frame = *frames_[depth];
  const bool shares = MayShare(node);
  if (shares) {
    const auto found = frame.shared.find(&node);
    if (found != frame.shared.end()) return *found;
  }
  node.memory.resize(node.shapes.size(), MemoryKind::kDevice);
  node.label = label;
  node.graph = frame.graph.get();
  frame.graph->has_effects |= node.has_effects();
  Node* added =
      frame.graph->nodes.emplace_back(std::make_unique<Node>(std::move(node)))
          .get();
  if (shares) frame.shared.insert(added);
  return added;
}

Tensors Builder::EmptyAsConstants(const Tensors& results) {
  Tensors replaced = results;
  for (Tensor& tensor : replaced) {
    if (tensor.size() == 0) tensor = Constant(tensor.shape(), "");
  }
  return replaced;
}

Tensors Builder::Add(Node node) {
  for (const Shape& shape : node.shapes) CheckShape(shape);
  for (const auto& region : node.regions) {
    const size_t own = region->parameters.size() - region->captures.size();
    for (size_t i = 0; i < region->captures.size(); ++i) {
      region->parameters[own + i].node->op = ParameterOp{node.operands.size()};
      node.operands.push_back(region->captures[i]);
    }
    region->captures.clear();
  }
  const size_t depth = frames_.size() - 1;
  for (Tensor& operand : node.operands) operand = BringInto(operand, depth);
  return EmptyAsConstants(Insert(std::move(node), depth)->results());
}

Tensor Builder::AddOne(Node node) { return Add(std::move(node))[0]; }

Tensor Builder::Constant(const Shape& shape, std::string bytes) {
  CheckShape(shape);
  const size_t width = HostByteWidth(shape.element_type());
  if (shape.element_count() == 0) {
    bytes.clear();
  } else if (bytes.compare(width, std::string::npos, bytes, 0,
                           bytes.size() - width) == 0) {
    // The bytes equal themselves shifted by one element, so this is a splat.
    bytes.resize(width);
  }
  return {Insert({.op = ConstantOp{std::move(bytes)}, .shapes = {shape}},
                 frames_.size() - 1)};
}

Tensor Builder::Zeros(const Shape& shape) {
  return Constant(shape, std::string(HostByteWidth(shape.element_type()), 0));
}

std::vector<Shape> ShapesOf(const Tensors& tensors) {
  std::vector<Shape> shapes;
  shapes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

}  // namespace sluice::compiler
