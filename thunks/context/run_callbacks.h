// The callbacks of one run, matched to its program's channels.

#ifndef SLUICE_THUNKS_CONTEXT_RUN_CALLBACKS_H_
#define SLUICE_THUNKS_CONTEXT_RUN_CALLBACKS_H_

#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "sluice/runtime/host_callback.h"
#include "sluice/thunks/execution.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice::internal {

struct RunCallbacks {
  static bool AreNeeded(const LoadedProgram& program,
                        const ExecuteOptions& options) {
    return !(program.send_channels.empty() && program.recv_channels.empty() &&
             options.host_callbacks.empty() && options.send_callbacks.empty() &&
             options.recv_callbacks.empty() &&
             options.ffi_callbacks.size() == 0);
  }

  // Each HostCallback gets a fresh context,
  // so runs never see each other's data.
  static absl::StatusOr<std::unique_ptr<RunCallbacks>> Bind(
      const LoadedProgram& program, const ExecuteOptions& options);

  std::map<int64_t, decltype(SendCallback::callback)> sends;
  std::map<int64_t, decltype(RecvCallback::callback)> recvs;
  FfiLoadedHostCallbacks ffi;

  // Whether a receive's data may depend on what the user does next.
  bool user_fills_receives = false;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_CONTEXT_RUN_CALLBACKS_H_
