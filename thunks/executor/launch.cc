#include "sluice/thunks/executor/launch.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/executor/back_pressure.h"
#include "sluice/thunks/executor/run.h"
#include "sluice/thunks/context/run_callbacks.h"

namespace sluice::internal {

std::string Launch::NameOf(int position) const {
  return absl::StrCat("argument ", position, " ('",
                      program_->body.parameters[position]->name,
                      "') of program '", program_->body.name, "'");
}

// Says why the buffer cannot be that argument.
absl::Status Launch::Mismatch(const Device& device, int position,
                              const Buffer* buffer) const {
  if (buffer == nullptr) return InvalidArgument(NameOf(position), " is null");
  const Allocation& parameter = *program_->body.parameters[position];
  if (buffer->shape() != parameter.shape) {
    return InvalidArgument(NameOf(position), " must have shape ",
                           parameter.shape, ", but has ", buffer->shape());
  }
  const bool foreign = &buffer->device().backend() != &device.backend();
  return InvalidArgument(NameOf(position), " must be in the ",
                         device.memory_space(parameter.memory).ToString(),
                         ", but is in the ", buffer->memory_space().ToString(),
                         foreign ? " of another client" : "");
}

absl::StatusOr<Execution> Launch::Add(Device& device,
                                      absl::Span<const Argument> arguments,
                                      const ExecuteOptions& options) {
  const ProgramBody& body = program_->body;
  if (&device.backend() != program_->backend.get()) {
    return InvalidArgument("program '", body.name, "' cannot run on ",
                           device.name(), " of another client");
  }
  for (const Run* other : runs_) {
    if (&other->device() == &device) {
      return InvalidArgument("two replicas are placed on ", device.name());
    }
  }
  if (arguments.size() != body.parameters.size()) {
    return InvalidArgument("program '", body.name, "' takes ",
                           body.parameters.size(), " arguments, but got ",
                           arguments.size());
  }
  const int replica = static_cast<int>(runs_.size());
  if (arguments.size() > kInlineClaims)
    claims_.reserve(claims_.size() + arguments.size());
  size_t device_bytes = program_->new_device_bytes;
  for (int i = 0; const Argument& argument : arguments) {
    const Allocation& parameter = *body.parameters[i];
    if (argument.buffer == nullptr ||
        argument.buffer->shape() != parameter.shape ||
        &argument.buffer->memory_space() !=
            &device.memory_space(parameter.memory)) [[unlikely]] {
      return Mismatch(device, i, argument.buffer);
    }
    if (parameter.donatable && !argument.donate &&
        parameter.memory == MemoryKind::kDevice) {
      device_bytes += parameter.shape.byte_size();  // The run works on a copy.
    }
    claims_.emplace_back(argument.buffer, replica, i++, argument.donate,
                         options.strict_donation);
  }
  SLUICE_RETURN_IF_ERROR(program_->PlaceConstants(device));
  std::unique_ptr<RunCallbacks> callbacks;
  if (RunCallbacks::AreNeeded(*program_, options)) {
    SLUICE_ASSIGN_OR_RETURN(callbacks, RunCallbacks::Bind(*program_, options));
  }
  auto run = MakeRef<Run>(program_, device, replica, options.offload_strategy,
                          std::move(callbacks));
  run->device_bytes = device_bytes;
  runs_.push_back(run.get());
  return absl::StatusOr<Execution>(std::in_place, std::move(run));
}

[[gnu::always_inline]] inline absl::Status Launch::TakeHold(Claim& claim) {
  if (claim.donate) {
    absl::Status refusal;
    if (!program_->body.parameters[claim.position]->donatable) {
      refusal = InvalidArgument("it is donated, but is not donatable");
    } else {
      ScopedHold hold =
          claim.buffer->GetBufferWithHold(ScopedHold::Type::kDonation);
      if (hold.ok() && hold.tracked().raw_buffer()->is_mutable()) {
        claim.hold = std::move(hold);
        return absl::OkStatus();
      }
      refusal = hold.ok() ? InvalidArgument("it is donated, but is immutable")
                          : hold.status();
    }
    if (claim.strict) return refusal;
  }
  claim.hold = claim.buffer->GetBufferWithHold(ScopedHold::Type::kUsage);
  return claim.hold.ok() ? absl::OkStatus() : claim.hold.status();
}

[[gnu::always_inline]] inline absl::Status Launch::TakeHolds() {
  if (claims_.size() > 1) {
    std::ranges::sort(claims_, {}, [](const Claim& claim) {
      return std::pair(reinterpret_cast<uintptr_t>(claim.buffer),
                       claim.position);
    });
  }
  for (size_t i = 0; i < claims_.size(); ++i) {
    Claim& claim = claims_[i];
    if (i + 1 == claims_.size() || claims_[i + 1].buffer != claim.buffer) {
      if (const absl::Status status = TakeHold(claim); !status.ok()) {
        return InContext(status, NameOf(claim.position));
      }
    } else if (const Claim& twin = claims_[i + 1];
               claim.donate || twin.donate) {
      return InvalidArgument("arguments ", claim.position, " and ",
                             twin.position, " of program '",
                             program_->body.name,
                             "' are the same buffer, so it cannot be donated");
    }
  }
  return absl::OkStatus();
}

// The events for which that run would park. It takes the holds only to look.
absl::StatusOr<ValueList> Launch::UnsetEvents(int replica) {
  SLUICE_RETURN_IF_ERROR(TakeHolds());
  ValueList unset;
  const auto add = [&](EventSpan events) {
    for (const Ref<DeviceEvent>& event : events) {
      if (!event->IsDefined()) unset.push_back(event);
    }
  };
  for (Claim& claim : claims_) {
    const ScopedHold hold = std::move(claim.hold);
    if (claim.replica != replica || !hold.ok()) continue;
    add(hold.tracked().definition_events());
    if (hold.type() == ScopedHold::Type::kDonation) {
      add(hold.tracked().usage_events());
    }
  }
  // Many arguments tend to come from one run.
  std::ranges::sort(unset, {}, &Ref<AsyncValue>::get);
  unset.erase(std::ranges::unique(unset).begin(), unset.end());
  return unset;
}

absl::Status Launch::WaitForEarlierRuns() {
  RunTracker& tracker = *program_->tracker;
  for (Run* run : runs_) {
    while (MayBeHeldBack(tracker, *run) && ThisThreadMayWait()) {
      SLUICE_ASSIGN_OR_RETURN(const ValueList parked_on,
                              UnsetEvents(run->info().replica));
      const Obstacle obstacle = FindObstacle(tracker, *run, parked_on);
      if (obstacle.is_behind_promise) behind_promises_.push_back(run);
      if (!obstacle.is_in_the_way()) break;
      SLUICE_RETURN_IF_ERROR(WaitOut(tracker, obstacle));
    }
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline void Launch::Commit(
    absl::Span<Execution> executions) {
  for (size_t first = 0, last = 0; last < claims_.size(); ++last) {
    Claim& claim = claims_[last];
    if (!claim.hold.ok()) continue;
    Execution& execution = executions[claim.replica];
    Run& run = *execution.run_;
    const bool donated = claim.hold.type() == ScopedHold::Type::kDonation;
    for (; first <= last; ++first) {
      run.memory().BindArgument(claims_[first].position, claim.hold.tracked(),
                                donated);
    }
    if (donated) {
      claim.hold.ConfirmDonation();
    } else {
      if (claim.donate) execution.unused_donations_.push_back(claim.position);
      claim.hold.ConvertUsageHold(run.usage_event());
    }
  }
  for (Execution& execution : executions) {
    if (!execution.unused_donations_.empty())
      std::ranges::sort(execution.unused_donations_);
    Run& run = *execution.run_;
    run.memory().BindTheRest();
    execution.results_.reserve(program_->body.results.size());
    for (const auto& [name, allocation] : program_->body.results) {
      execution.results_.push_back(MakeRef<Buffer>(
          allocation->shape, run.memory().raw_buffer(allocation->slot),
          run.definition_event()));
    }
  }
}

absl::Status Launch::Enqueue(absl::Span<Execution> executions) {
  const HostOrder::Scope scope;
  absl::Status status = WaitForEarlierRuns();
  if (status.ok()) status = TakeHolds();
  if (status.ok()) status = program_->tracker->Add(runs_);
  if (!status.ok()) {
    claims_.clear();  // Dropping the runs may call user code.
    return status;
  }
  for (Run* run : behind_promises_) program_->tracker->Excuse(*run);
  Commit(executions);
  // A callback that runs from here on may drop the executable.
  for (Run* run : runs_) run->Start(/*may_block=*/run == runs_.back());
  return status;
}

}  // namespace sluice::internal
