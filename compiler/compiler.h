// Compiles StableHLO to a program.
//
// docs/stablehlo.md describes the passes.

#ifndef SLUICE_COMPILER_COMPILER_H_
#define SLUICE_COMPILER_COMPILER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/compiled_program.h"

namespace sluice {

// The version of StableHLO that a producer should write: major, minor, patch.
inline constexpr int64_t kStableHloVersion[] = {1, 13, 0};

// `bytecode` is a portable artifact: MLIR bytecode in the VHLO dialect. Bad
// input is InvalidArgument, and what this compiler lacks is Unimplemented; both
// name the operation and its source line. Any thread may call it.
//
// The custom call `sluice.host_call` runs the host function that its
// backend_config names, which must be registered before the program is loaded.
// If its frontend attribute `sluice.in_place` is n, the first n results are the
// memory of the first n operands. The custom call `sluice.prefetch` copies its
// first operand to the device as soon as its second exists.
absl::StatusOr<CompiledProgram> CompileStableHlo(
    std::string_view bytecode, const CompileOptions& options = {});

}  // namespace sluice

#endif  // SLUICE_COMPILER_COMPILER_H_
