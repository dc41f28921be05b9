// Writes a computation as a program: its kernels' source, an allocation for
// each buffer, and a thunk for each operation.

#ifndef SLUICE_COMPILER_EMIT_EMIT_H_
#define SLUICE_COMPILER_EMIT_EMIT_H_

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/compiled_program.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The computation must have been through RunPasses. The region of each host
// call goes through them here, as a program of its own, and is dumped in a
// folder host-NUMBER. Verifying checks the program against the memory model.
CompiledProgram Emit(const Computation& computation,
                     const CompileOptions& options);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_EMIT_EMIT_H_
