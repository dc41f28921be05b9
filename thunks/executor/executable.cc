#include "sluice/thunks/executable.h"

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/executor/submission.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice {

Executable::Executable(const Program& program,
                       Ref<const internal::LoadedProgram> loaded,
                       Ref<internal::RunTracker> tracker)
    : program_(program),
      loaded_(std::move(loaded)),
      tracker_(std::move(tracker)) {}

Executable::~Executable() = default;

absl::StatusOr<Execution> Executable::Execute(
    absl::Span<const Argument> arguments, const ExecuteOptions& options) const {
  if (inherited()) return internal::InheritedHandleError();
  Device* device = options.device;
  if (device == nullptr) {
    device = !arguments.empty() && arguments.front().buffer != nullptr
                 ? &arguments.front().buffer->device()
                 : loaded_->backend->devices().front();
  }
  internal::Submission submission(*loaded_, *tracker_);
  SLUICE_ASSIGN_OR_RETURN(Execution execution,
                          submission.Add(*device, arguments, options));
  SLUICE_RETURN_IF_ERROR(submission.Enqueue({&execution, 1}));
  return execution;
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
  internal::Submission submission(*loaded_, *tracker_);
  std::vector<Execution> executions;
  for (size_t i = 0; i < replicas.size(); ++i) {
    const auto& [arguments, options] = replicas[i];
    absl::StatusOr<Execution> execution = submission.Add(
        *(options.device ? options.device : devices[i]), arguments, options);
    SLUICE_RETURN_IF_ERROR(
        internal::InContext(execution.status(), "replica ", i));
    executions.push_back(*std::move(execution));
  }
  SLUICE_RETURN_IF_ERROR(submission.Enqueue(absl::MakeSpan(executions)));
  return executions;
}

}  // namespace sluice
