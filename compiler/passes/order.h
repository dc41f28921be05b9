// Orders a graph's steps.
//
// They keep the source's order, with these changes. Work for the host starts as
// soon as it can, and is finished only when nothing else is left to do. A step
// that could overwrite an array waits for the array's other readers. Effects
// never pass each other.

#ifndef SLUICE_COMPILER_PASSES_SCHEDULE_H_
#define SLUICE_COMPILER_PASSES_SCHEDULE_H_

#include "sluice/compiler/ir/graph.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

// In a loop's body, each result should overwrite the parameter in its position.
// Copies stay whole, and lie where they take the least device memory.
Steps Schedule(const Graph& graph, Steps steps, bool is_loop_body);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_SCHEDULE_H_
