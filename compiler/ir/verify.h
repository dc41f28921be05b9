// Checks what each pass may assume of a computation.
//
// - The graph: a value is defined before it is used, in the same graph, and a
//   node's operands, results and regions suit its kind.
// - Once it is placed: whatever computes does so in device memory, and results
//   and regions agree with their owners on kinds of memory.
// - Once it has instructions: they read only what is in memory by then, they
//   compute every result, each Start has a later Done, and effects keep their
//   order.
//
// Bad input is refused earlier, by the importer. A failure here is a fault of
// the compiler.

#ifndef SLUICE_COMPILER_IR_VERIFY_H_
#define SLUICE_COMPILER_IR_VERIFY_H_

#include "absl/status/status.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// A failure is INTERNAL, and names the first node that is wrong.
absl::Status Verify(const Computation& computation);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_IR_VERIFY_H_
