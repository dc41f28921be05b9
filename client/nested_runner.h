// Runs a nested program on the host worker that calls it, over the call's own
// memory.

#ifndef SLUICE_CLIENT_NESTED_RUNNER_H_
#define SLUICE_CLIENT_NESTED_RUNNER_H_

#include <memory>

#include "sluice/client/nested_binding.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/host_executable.h"
#include "sluice/runtime/ref.h"
#include "sluice/thunks/executable.h"

namespace sluice::internal {

// `executable` is the binding's program, loaded on the CPU backend of `device`.
std::shared_ptr<HostOffloadingExecutable> MakeNestedRunner(
    NestedBinding binding, Ref<Executable> executable, Device& device);

}  // namespace sluice::internal

#endif  // SLUICE_CLIENT_NESTED_RUNNER_H_
