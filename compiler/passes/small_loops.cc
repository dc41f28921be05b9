#include "sluice/compiler/passes/small_loops.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "sluice/compiler/codegen/small_loop.h"

namespace sluice::compiler {
namespace {

// The kernel of an uncounted loop may stop early. So the loop stays, with the
// same condition, and its body becomes that kernel.
void NestInItself(Instruction& loop, double cost) {
  Node& outer = *loop.node;
  const auto body = std::make_shared<Graph>();
  for (size_t i = 0; const Tensor& operand : outer.operands) {
    body->parameters.push_back({body->Append({.op = ParameterOp{i++},
                                              .shapes = {operand.shape()},
                                              .memory = {operand.memory()}})});
  }
  Instruction kernel = loop;
  kernel.action = Action::kKernel;
  kernel.cost = cost;
  kernel.node = body->Append(outer);
  kernel.inputs = kernel.node->operands = body->parameters;
  kernel.outputs = body->results = kernel.node->results();
  outer.regions[0] = body;
  loop.regions[0] = {std::move(kernel)};
}

void MergeIn(Instructions& instructions) {
  for (Instruction& instruction : instructions) {
    const std::optional<double> cost = SmallLoopCost(instruction);
    if (!cost) {
      for (Instructions& region : instruction.regions) MergeIn(region);
    } else if (instruction.node->As<WhileOp>().trip_count) {
      instruction.action = Action::kKernel;
      instruction.cost = *cost;
    } else {
      NestInItself(instruction, *cost);
    }
  }
}

}  // namespace

void MergeSmallLoops(Computation& computation, const CompileOptions& options) {
  MergeIn(*computation.instructions);
}

}  // namespace sluice::compiler
