#include "sluice/compiler/ir/control.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/arithmetic.h"

namespace sluice::compiler {
namespace {

// Recognises `for (i = first; i < end; ++i)`.
std::optional<int64_t> TripCount(const Tensors& initial, const Graph& condition,
                                 const Graph& body) {
  const Node& test = *condition.results[0].node;
  if (condition.has_effects || !test.Applies(Function::kLess)) {
    return std::nullopt;
  }
  const size_t i = std::ranges::find(condition.parameters, test.operands[0]) -
                   condition.parameters.begin();
  if (i >= initial.size()) return std::nullopt;
  const Node& increment = *body.results[i].node;
  const std::optional<int64_t> first = initial[i].AsInteger();
  const std::optional<int64_t> end = test.operands[1].AsInteger();
  int64_t count = 0;
  if (!first || !end || !increment.Applies(Function::kAdd) ||
      increment.operands[0] != body.parameters[i] ||
      increment.operands[1].AsInteger() != 1 ||
      __builtin_sub_overflow(*end, *first, &count)) {
    return std::nullopt;
  }
  return std::max<int64_t>(count, 0);
}

// A size that leaves no remainder is preferred, since a remainder needs kernels
// of its own.
int64_t BlockSize(int64_t extent, int64_t most) {
  const int64_t fewest = (extent + most - 1) / most;
  for (int64_t count = fewest; count <= 2 * fewest; ++count) {
    if (extent % count == 0) return extent / count;
  }
  return (extent + fewest - 1) / fewest;
}

}  // namespace

Tensors While(Builder& builder, const Tensors& initial, Builder::Body condition,
              Builder::Body body) {
  Node node = {
      .op = WhileOp{}, .operands = initial, .shapes = ShapesOf(initial)};
  const std::shared_ptr<Graph> test = builder.Region(node.shapes, condition);
  const std::shared_ptr<Graph> repeated = builder.Region(node.shapes, body);
  Require(ShapesOf(test->results) == std::vector{Shape(ElementType::kPred, {})},
          "the condition does not return one pred");
  Require(ShapesOf(repeated->results) == node.shapes,
          "the body does not return what it takes");
  node.regions = {repeated};
  if (const std::optional<int64_t> count =
          TripCount(initial, *test, *repeated)) {
    if (*count == 0) return initial;
    node.op = WhileOp{count};
  } else {
    node.regions.push_back(test);
  }
  return builder.Add(std::move(node));
}

Tensors Repeat(
    int64_t count, Tensors initial,
    absl::FunctionRef<Tensors(Tensor iteration, const Tensors& state)> body) {
  Require(count <= INT32_MAX, "a size is too large");
  Builder& builder = initial[0].builder();
  initial.push_back(Scalar(builder, ElementType::kS32, 0));
  Tensors results = While(
      builder, initial,
      [&](const Tensors& state) -> Tensors {
        return {Less(state.back(), ScalarLike(state.back(), count))};
      },
      [&](const Tensors& state) {
        const Tensor iteration = state.back();
        Tensors next = body(iteration, {state.begin(), state.end() - 1});
        next.push_back(iteration + ScalarLike(iteration, 1));
        return next;
      });
  results.pop_back();
  return results;
}

Tensors RepeatOverBlocks(
    int64_t extent, int64_t most, Tensors initial,
    absl::FunctionRef<Tensors(Tensor first, int64_t size, const Tensors& state)>
        body) {
  Require(extent <= INT32_MAX, "a size is too large");
  Builder& builder = initial[0].builder();
  const int64_t size = BlockSize(extent, most);
  const int64_t rest = extent % size;
  Tensors state = Repeat(extent / size, std::move(initial),
                         [&](Tensor i, const Tensors& before) {
                           return body(i * ScalarLike(i, size), size, before);
                         });
  if (rest == 0) return state;
  return body(Scalar(builder, ElementType::kS32, extent - rest), rest, state);
}

Tensors Case(Tensor selector, size_t branches,
             absl::FunctionRef<Tensors(size_t branch)> body) {
  const bool is_pred = selector.type() == ElementType::kPred;
  Require(selector.rank() == 0 &&
              (is_pred ? branches == 2
                       : branches > 0 && selector.type() == ElementType::kS32),
          "the selector does not suit the branches");
  if (const std::optional<int64_t> known = selector.AsInteger()) {
    return body(std::min<size_t>(is_pred ? 1 - *known : *known, branches - 1));
  }
  Node node = {.op = CaseOp{}, .operands = {selector}};
  for (size_t i = 0; i < branches; ++i) {
    node.regions.push_back(
        selector.builder().Region({}, [&](const Tensors&) { return body(i); }));
    const std::vector<Shape> shapes = ShapesOf(node.regions[i]->results);
    Require(i == 0 || shapes == node.shapes,
            "the branches return different types");
    node.shapes = shapes;
  }
  return selector.builder().Add(std::move(node));
}

Tensor Transfer(Tensor x, MemoryKind destination, std::optional<Tensor> after) {
  return x.builder().AddOne(
      {.op = TransferOp{},
       .operands = after ? Tensors{x, *after} : Tensors{x},
       .shapes = {x.shape()},
       .memory = {destination}});
}

}  // namespace sluice::compiler
