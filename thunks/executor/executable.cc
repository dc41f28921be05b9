#include "sluice/thunks/executable.h"

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/executor/launch.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice {
namespace {

// Every path returns the same variable, so it is never moved.
absl::StatusOr<Execution> ExecuteOne(
    const Ref<const internal::LoadedProgram>& loaded,
    absl::Span<const Argument> arguments, const ExecuteOptions& options) {
  internal::Launch launch(loaded);
  Device* device = options.device;
  if (device == nullptr) {
    device = !arguments.empty() && arguments.front().buffer != nullptr
                 ? &arguments.front().buffer->device()
                 : loaded->backend->devices().front();
  }
  absl::StatusOr<Execution> execution = launch.Add(*device, arguments, options);
  if (!execution.ok()) return execution;
  if (absl::Status status = launch.Enqueue({&*execution, 1}); !status.ok()) {
    execution = std::move(status);
  }
  return execution;
}

}  // namespace

Executable::Executable(const Program& program,
                       Ref<const internal::LoadedProgram> loaded)
    : program_(program), loaded_(std::move(loaded)) {}

Executable::~Executable() = default;

absl::StatusOr<Execution> Executable::Execute(
    absl::Span<const Argument> arguments, const ExecuteOptions& options) const {
  if (inherited()) return internal::InheritedHandleError();
  return ExecuteOne(loaded_, arguments, options);
}

absl::StatusOr<std::vector<Execution>> Executable::ExecuteReplicas(
    absl::Span<const Replica> replicas) const {
  if (inherited()) return internal::InheritedHandleError();
  const absl::Span<Device* const> devices = loaded_->backend->devices();
  if (replicas.size() > devices.size()) {
    return internal::InvalidArgument(replicas.size(),
                                     " replicas need as many "
                                     "devices, and the client has ",
                                     devices.size());
  }
  internal::Launch launch(loaded_);
  std::vector<Execution> executions;
  for (size_t i = 0; i < replicas.size(); ++i) {
    const auto& [arguments, options] = replicas[i];
    absl::StatusOr<Execution> execution = launch.Add(
        *(options.device ? options.device : devices[i]), arguments, options);
    SLUICE_RETURN_IF_ERROR(
        internal::InContext(execution.status(), "replica ", i));
    executions.push_back(*std::move(execution));
  }
  SLUICE_RETURN_IF_ERROR(launch.Enqueue(absl::MakeSpan(executions)));
  return executions;
}

}  // namespace sluice
