// Reads the scalars and the sizes of a launch.

#ifndef SLUICE_THUNKS_KINDS_LAUNCH_ARGUMENTS_H_
#define SLUICE_THUNKS_KINDS_LAUNCH_ARGUMENTS_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/ops/launch_config.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {

// Fails unless the type can be passed, and holds the value.
absl::StatusOr<LaunchParameter> ReadLaunchScalar(
    const LaunchArgumentProto::Typed& proto);

// Sets the grid, the block, the shared memory and the cost.
absl::Status ReadLaunchSizes(const LaunchThunkProto& proto,
                             LaunchConfig& config);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_LAUNCH_ARGUMENTS_H_
