// Writes a whole loop as one kernel, for one thread, where launching its
// kernels would take longer than running them.
//
// Its iterations may compute only small arrays, which become local variables.
// They may read large ones, and update in place those of the loop's state.
//
// Nothing can cancel a kernel, so that of an uncounted loop also returns after
// a bounded amount of work, and must be launched until the condition fails. For
// the same reason, any loop inside the loop must be counted.
//
// On a GPU, most of those variables are in shared memory. Given a large stack
// instead, the driver would reserve one for every thread that the device can
// hold, stall the device to do so, and never give the memory back.

#ifndef SLUICE_COMPILER_CODEGEN_SMALL_LOOP_H_
#define SLUICE_COMPILER_CODEGEN_SMALL_LOOP_H_

#include <optional>
#include <string>

#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

// One thread of a GPU does about this much in the time of a launch.
inline constexpr double kLargestInstructionCost = 512;

// If the instruction is such a loop, returns the cost of its kernel.
std::optional<double> SmallLoopCost(const Instruction& instruction);

// The kernel's statements. They name the loop's state `out0` and so on, and its
// captures `in0` and so on.
struct SmallLoop {
  std::string on_host;
  std::string on_gpu;
};

// `loop` must have a SmallLoopCost.
SmallLoop WriteSmallLoop(const Instruction& loop);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_SMALL_LOOP_H_
