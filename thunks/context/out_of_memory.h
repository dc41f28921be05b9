// Explains a run's failure to allocate in the terms of its program.

#ifndef SLUICE_THUNKS_CONTEXT_OUT_OF_MEMORY_H_
#define SLUICE_THUNKS_CONTEXT_OUT_OF_MEMORY_H_

#include "absl/status/status.h"
#include "sluice/runtime/memory_kind.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

// Adds the program's name to `error`, with what it needs of that kind of memory
// and its largest values there. Errors of other kinds stay as they are.
absl::Status ExplainOutOfMemory(const absl::Status& error,
                                const ProgramBody& program, MemoryKind kind);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_CONTEXT_OUT_OF_MEMORY_H_
