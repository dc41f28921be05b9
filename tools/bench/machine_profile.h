// Measures the profile from which `sluice predict` works.

#ifndef SLUICE_TOOLS_BENCH_MACHINE_PROFILE_H_
#define SLUICE_TOOLS_BENCH_MACHINE_PROFILE_H_

#include "absl/status/statusor.h"
#include "sluice/client/client.h"
#include "sluice/thunks/timing/machine.h"

namespace sluice::tools {

// It uses the client's first device, and up to 512 MiB of its memory. On the
// simulator it only goes through the motions, and the profile says so.
absl::StatusOr<Machine> MeasureMachine(const Client& client);

}  // namespace sluice::tools

#endif  // SLUICE_TOOLS_BENCH_MACHINE_PROFILE_H_
