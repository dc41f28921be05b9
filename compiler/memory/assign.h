// Gives memory to a computation's values.

#ifndef SLUICE_COMPILER_MEMORY_ASSIGN_H_
#define SLUICE_COMPILER_MEMORY_ASSIGN_H_

#include "sluice/compiler/ir/computation.h"
#include "sluice/compiler/memory/buffers.h"

namespace sluice::compiler {

// The computation must be fused. A value is updated in place if it has no later
// reader, and a region's results are computed where its owner wants them if
// that memory is free; otherwise there is a copy. Any other value gets a buffer
// of its own. Which buffers can share memory is for the model to say.
BufferAssignment AssignBuffers(const Computation& computation);

// Whether ProgramBuilder allocates the outputs of the node's thunk itself, so
// that they cannot be put anywhere else.
bool MakesItsOwnOutputs(const Node& node);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_MEMORY_ASSIGN_H_
