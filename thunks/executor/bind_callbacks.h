// Matches the callbacks passed to Execute with the channels of the program.

#ifndef SLUICE_THUNKS_EXECUTOR_BIND_CALLBACKS_H_
#define SLUICE_THUNKS_EXECUTOR_BIND_CALLBACKS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "sluice/thunks/context/run_callbacks.h"
#include "sluice/thunks/execution.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice::internal {

// Null if there are neither channels nor callbacks. Each HostCallback gets a
// fresh context, so runs never see each other's data.
absl::StatusOr<std::unique_ptr<RunCallbacks>> BindCallbacks(
    const LoadedProgram& program, const ExecuteOptions& options);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_BIND_CALLBACKS_H_
