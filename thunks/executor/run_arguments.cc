#include "sluice/thunks/executor/run_arguments.h"

#include <utility>

#include "absl/status/status.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::internal {

// Returns whether the event still matters.
[[gnu::always_inline]] inline bool RunArguments::AddDefinition(
    const Ref<DeviceEvent>& event) {
  if (event->IsKnownComplete() && event->status().ok() &&
      (event->mark() == nullptr || event->mark()->status().ok())) {
    return false;
  }
  if (definitions_.empty() || definitions_.back() != event) {
    definitions_.push_back(event);
  }
  return true;
}

void RunArguments::Bind(const Allocation& parameter,
                        const AbstractTrackedDeviceBuffer& argument,
                        bool donated) {
  const int slot = parameter.slot;
  for (const Ref<DeviceEvent>& event : argument.definition_events()) {
    if (AddDefinition(event) && donated)
      donated_events_.emplace_back(slot, event);
  }
  if (donated) {
    for (const Ref<DeviceEvent>& event : argument.usage_events()) {
      if (event->IsKnownComplete()) continue;
      uses_.push_back(event);
      donated_events_.emplace_back(slot, event);
    }
  } else if (parameter.donatable) {
    copied_.emplace_back(slot, argument.raw_buffer());
    return;
  }
  memory_.Bind(slot, argument.raw_buffer());
}

void RunArguments::Bind(const LoadedProgram::Constants& constants) {
  memory_.Bind(constants.slot, constants.raw_buffer);
  for (const auto& event : constants.definition_events) AddDefinition(event);
}

Ref<AsyncValue> RunArguments::UndefinedEvents() const {
  ValueList undefined;
  for (const EventSpan events : {EventSpan(definitions_), EventSpan(uses_)}) {
    for (const Ref<DeviceEvent>& event : events) {
      if (!event->IsDefined()) undefined.push_back(event);
    }
  }
  return undefined.empty() ? nullptr : AfterAll(std::move(undefined));
}

// A failed reader does not fail a donor, so only definitions count.
absl::Status RunArguments::FirstError() const {
  for (const Ref<DeviceEvent>& event : definitions_) {
    if (!event->status().ok()) return event->status();
  }
  return absl::OkStatus();
}

absl::Status RunArguments::MakeStreamWait(Stream& stream) const {
  for (const EventSpan events : {EventSpan(definitions_), EventSpan(uses_)}) {
    for (const Ref<DeviceEvent>& event : events) {
      SLUICE_RETURN_IF_ERROR(stream.Wait(*event));
    }
  }
  return absl::OkStatus();
}

CopyOp RunArguments::NextCopy() {
  const auto& [slot, original] = copied_[next_copy_++];
  return CopyOp{original->region(), memory_.raw_buffer(slot)->region(),
                original->size()};
}

// Another argument's events would not do: the free goes on a use's stream,
// which must be behind the allocation.
void RunArguments::FreeDonationsAfterTheirEvents() const {
  for (const auto& [slot, event] : donated_events_) {
    memory_.raw_buffer(slot)->FreeAfter(event);
  }
}

void RunArguments::Clear() {
  definitions_.clear();
  uses_.clear();
  donated_events_.clear();
  copied_.clear();
}

}  // namespace sluice::internal
