#include "sluice/compiler/fit/clone.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/members.h"

namespace sluice::compiler {

Instruction CloneInstruction(const Instruction& instruction,
                             const Tensors& inputs, Graph& graph) {
  absl::flat_hash_map<Tensor, Tensor> read;
  for (size_t i = 0; i < inputs.size(); ++i)
    read[instruction.inputs[i]] = inputs[i];
  const bool has_members = !instruction.members.empty();
  Instruction clone = {.action = instruction.action,
                       .inputs = inputs,
                       .in_place = instruction.in_place,
                       .cost = instruction.cost,
                       .cost_in_registers = instruction.cost_in_registers,
                       .regions = instruction.regions};
  absl::flat_hash_map<const Node*, Node*> copies;
  for (const Node* node : has_members ? MembersInOrder(instruction)
                                      : std::vector{instruction.node}) {
    Node* copy = graph.Append(*node);
    for (size_t i = 0; i < copy->operands.size(); ++i) {
      Tensor& x = copy->operands[i];
      const auto member = copies.find(x.node);
      x = !has_members || i < node->updated_count() ? inputs[i]
          : member != copies.end() ? Tensor{member->second, x.index}
                                   : read.at(x);
    }
    copies[node] = copy;
    if (has_members) clone.members.insert(copy);
  }
  clone.node = copies.at(instruction.node);
  for (const Tensor& x : instruction.outputs) {
    clone.outputs.push_back({copies.at(x.node), x.index});
  }
  return clone;
}

Tensor AddPartOf(Tensor array, int64_t offset, const Shape& shape, Graph& graph,
                 Instructions* instructions) {
  const auto rename = [&](Op op, const Shape& renamed) {
    if (array.shape() == renamed) return;
    Node* node = graph.Append({.op = std::move(op),
                               .operands = {array},
                               .shapes = {renamed},
                               .memory = {array.memory()},
                               .label = array.node->label});
    if (instructions != nullptr) {
      instructions->push_back({Action::kAlias, node, {array}, {{node}}});
    }
    array = {node};
  };
  if (const int64_t size = shape.element_count(); size != array.size()) {
    rename(ReshapeOp{}, Shape(array.type(), {array.size()}));
    const bool moves = size > 1;
    rename(ViewOp{{{moves ? 0 : ViewMap::kNoAxis}, {moves ? 1 : 0}, {offset}}},
           Shape(array.type(), {size}));
  }
  rename(ReshapeOp{}, shape);
  return array;
}

std::shared_ptr<Graph> HostRegionOf(const PlanStep& step, const Steps& steps) {
  auto region = std::make_shared<Graph>();
  absl::flat_hash_map<Tensor, Tensor> given;
  for (const Use& input : step.inputs) {
    region->parameters.push_back(
        {region->Append({.op = ParameterOp{region->parameters.size()},
                         .shapes = {input.tensor.shape()},
                         .memory = {MemoryKind::kDevice}})});
    given[input.tensor] = region->parameters.back();
  }
  absl::flat_hash_map<int, Tensor> made;
  for (const PlanStep& kernel : step.kernels) {
    Tensors inputs;
    for (const Use& input : kernel.inputs) {
      const PlanValue& value = steps.values[input.value];
      if (value.is_constant && !made.contains(input.value)) {
        made[input.value] = {region->Append(*value.tensor.node)};
      }
      const auto own = made.find(input.value);
      inputs.push_back(own == made.end()
                           ? given.at(input.tensor)
                           : AddPartOf(own->second, input.offset,
                                       input.tensor.shape(), *region, nullptr));
    }
    const Tensors outputs =
        CloneInstruction(*kernel.instruction, inputs, *region).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      made[kernel.outputs[i].value] = outputs[i];
    }
  }
  for (const Made& output : step.outputs) {
    region->results.push_back(made.at(output.value));
  }
  return region;
}

}  // namespace sluice::compiler
