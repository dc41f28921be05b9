// Runs a chain of nodes with a huge intermediate value, such as attention's
// scores, in a loop that holds only one block of it at a time. block_plan.h
// says which chains qualify.
//
// Each element is still computed from the same terms, and no sum is split. A
// value is huge above 128 MiB, and a block has about 32 MiB, which is enough to
// fill a GPU. Under a memory budget of less than 512 MiB, both shrink with it.

#ifndef SLUICE_COMPILER_PASSES_BLOCKS_H_
#define SLUICE_COMPILER_PASSES_BLOCKS_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must be placed, with no reduction yet split into parts.
void WorkInBlocks(Computation& computation, const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_BLOCKS_H_
