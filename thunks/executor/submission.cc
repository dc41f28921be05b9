#include "sluice/thunks/executor/submission.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/executor/back_pressure.h"
#include "sluice/thunks/executor/bind_callbacks.h"
#include "sluice/thunks/executor/run.h"

namespace sluice::internal {
namespace {

// A run works on a copy of each argument that it overwrites but is not given.
size_t DeviceBytesToCopy(const ProgramBody& program,
                         absl::Span<const Argument> arguments) {
  size_t bytes = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Allocation& parameter = *program.parameters[i];
    if (parameter.donatable && !arguments[i].donate &&
        parameter.memory == MemoryKind::kDevice) {
      bytes += parameter.shape.byte_size();
    }
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Execution> Submission::Add(Device& device,
                                          absl::Span<const Argument> arguments,
                                          const ExecuteOptions& options) {
  if (&device.backend() != program_.backend.get()) {
    return InvalidArgument("program '", program_.body.name, "' cannot run on ",
                           device.name(), " of another client");
  }
  for (const Run* other : runs_) {
    if (&other->device() == &device) {
      return InvalidArgument("two replicas are placed on ", device.name());
    }
  }
  const int replica = static_cast<int>(runs_.size());
  SLUICE_RETURN_IF_ERROR(
      holds_.Add(replica, device, arguments, options.strict_donation));
  SLUICE_RETURN_IF_ERROR(program_.PlaceConstants(device));
  SLUICE_ASSIGN_OR_RETURN(std::unique_ptr<RunCallbacks> callbacks,
                          BindCallbacks(program_, options));
  auto run = MakeRef<Run>(Ref(&program_), Ref(&tracker_), device, replica,
                          options.offload_strategy, std::move(callbacks));
  run->device_bytes =
      program_.new_device_bytes + DeviceBytesToCopy(program_.body, arguments);
  runs_.push_back(run.get());
  return absl::StatusOr<Execution>(std::in_place, std::move(run));
}

absl::Status Submission::WaitForEarlierRuns() {
  for (Run* run : runs_) {
    while (MayBeHeldBack(tracker_, *run) && ThisThreadMayWait()) {
      SLUICE_ASSIGN_OR_RETURN(const ValueList parked_on,
                              holds_.UnsetEvents(run->info().replica));
      const Obstacle obstacle = FindObstacle(tracker_, *run, parked_on);
      if (obstacle.is_behind_promise) behind_promises_.push_back(run);
      if (!obstacle.is_in_the_way()) break;
      SLUICE_RETURN_IF_ERROR(WaitOut(tracker_, obstacle));
    }
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline void Submission::Commit(
    absl::Span<Execution> executions) {
  holds_.Commit(runs_, [&](int replica, int position) {
    executions[replica].unused_donations_.push_back(position);
  });
  for (Execution& execution : executions) {
    std::ranges::sort(execution.unused_donations_);
    Run& run = *execution.run_;
    for (const auto& constants :
         program_.devices[run.info().device_ordinal].constants) {
      run.arguments().Bind(constants);
    }
    run.memory().BindTheRest();
    execution.results_.reserve(program_.body.results.size());
    for (const auto& [name, allocation, label] : program_.body.results) {
      execution.results_.push_back(MakeRef<Buffer>(
          allocation->shape, run.memory().raw_buffer(allocation->slot),
          run.completion().definition_event()));
    }
  }
}

absl::Status Submission::Enqueue(absl::Span<Execution> executions) {
  const HostOrder::Scope scope;
  absl::Status status = WaitForEarlierRuns();
  if (status.ok()) status = holds_.Take();
  if (status.ok()) status = tracker_.Add(runs_);
  if (!status.ok()) {
    holds_.Release();  // Dropping the runs may call user code.
    return status;
  }
  for (Run* run : behind_promises_) tracker_.Excuse(*run);
  Commit(executions);
  // A callback that runs from here on may drop the executable.
  for (Run* run : runs_) run->Start(/*may_block=*/run == runs_.back());
  return status;
}

}  // namespace sluice::internal
