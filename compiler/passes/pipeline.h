// Runs the passes, which pipeline.cc lists in order.

#ifndef SLUICE_COMPILER_PASSES_PIPELINE_H_
#define SLUICE_COMPILER_PASSES_PIPELINE_H_

#include <string_view>

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// Takes a computation as it was imported, and leaves it ready to be emitted.
// With a dump folder, its text after each pass is saved there as
// NUMBER-PASS.txt, beginning with 0-import.txt.
void RunPasses(Computation& computation, const CompileOptions& options);

// Saves and verifies the computation, as `options` say, after the pass of that
// name and number.
void Inspect(const Computation& computation, const CompileOptions& options,
             int number, std::string_view pass);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_PIPELINE_H_
