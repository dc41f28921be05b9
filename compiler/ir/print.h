// Writes a computation as text, for people. Nothing reads the text back.
//
//   computation twice
//   parameter arg0: f32[4]
//   result result0: f32[4]
//   graph {
//     %0 = parameter[operand=0]() : f32[4]
//     %1 = map[Add](%0, %0) : f32[4]  // jit(twice)/add
//     return %1
//   }
//   instructions {
//     kernel map(%0) -> (%1) computes(%1) cost=11 in_place
//   }
//
// Nodes are numbered in order, regions included. A node with several results
// gives %7.0, %7.1 and so on. A value that is not on the device has its kind of
// memory after an @.

#ifndef SLUICE_COMPILER_IR_PRINT_H_
#define SLUICE_COMPILER_IR_PRINT_H_

#include <string>

#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation need not be valid. A value that no node defines is %?.
std::string Print(const Computation& computation);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_PRINT_H_
