// Adds nodes to graphs.
//
// It has a current graph, in which any value of an enclosing graph can be used.
// Asking twice for the same node gives the same one, and an empty array is
// always a constant. The functions that check operands and simplify are in the
// neighbouring headers.

#ifndef SLUICE_COMPILER_IR_BUILDER_H_
#define SLUICE_COMPILER_IR_BUILDER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

class Builder {
 public:
  using Body = absl::FunctionRef<Tensors(const Tensors& parameters)>;

  Builder();
  ~Builder();

  // Makes a graph, which is the current one while `body` runs.
  std::shared_ptr<Graph> Region(const std::vector<Shape>& parameters,
                                Body body);

  // These add a node to the current graph, and return its results or its first.
  Tensors Add(Node node);
  Tensor AddOne(Node node);

  // `bytes` holds every element, or one for them all.
  Tensor Constant(const Shape& shape, std::string bytes);
  Tensor Zeros(const Shape& shape);

  // The label of the nodes that are added from now on.
  std::string label;

 private:
  struct Frame;

  // Returns what stands for `tensor` in the graph at `depth`: itself, a copy of
  // its node if that has no operands, or a parameter that captures it.
  Tensor BringInto(Tensor tensor, size_t depth);
  Node* Insert(Node node, size_t depth);
  Tensors EmptyAsConstants(const Tensors& results);

  std::vector<std::unique_ptr<Frame>> frames_;
};

std::vector<Shape> ShapesOf(const Tensors& tensors);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_BUILDER_H_
