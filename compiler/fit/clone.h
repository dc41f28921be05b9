// Copies the nodes of instructions into another graph.

#ifndef SLUICE_COMPILER_FIT_CLONE_H_
#define SLUICE_COMPILER_FIT_CLONE_H_

#include <cstdint>
#include <memory>

#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

// The copy reads `inputs` instead. It shares the original's regions.
Instruction CloneInstruction(const Instruction& instruction,
                             const Tensors& inputs, Graph& graph);

// Names the elements of `array` from `offset` on as an array of that shape. The
// aliases that this takes are added to `instructions`, unless that is null.
Tensor AddPartOf(Tensor array, int64_t offset, const Shape& shape, Graph& graph,
                 Instructions* instructions);

// The region of a step that runs kernels on the host. It is as the importer
// would leave it, and takes the step's inputs to its outputs.
std::shared_ptr<Graph> HostRegionOf(const PlanStep& step, const Steps& steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_CLONE_H_
