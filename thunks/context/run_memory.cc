#include "sluice/thunks/context/run_memory.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/context/out_of_memory.h"

namespace sluice::internal {

RunMemory::RunMemory(const LoadedProgram& program, Device& device,
                     uint64_t run_id)
    : program_(program),
      device_(device),
      allocation_(MakeRef<AsyncValue>(ValueOrigin{"the memory", run_id})),
      slots_(program.body.slots.size()) {}

inline Ref<RawBuffer> RunMemory::NewBuffer(int slot) const {
  const ProgramBody::Slot& wanted = program_.body.slots[slot];
  return device_.memory_space(wanted.memory)
      .NewRawBuffer(wanted.size, allocation_);
}

// Returns whether the event still matters.
[[gnu::always_inline]] inline bool RunMemory::AddDefinition(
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

void RunMemory::BindArgument(int position,
                             const AbstractTrackedDeviceBuffer& argument,
                             bool donated) {
  for (const Ref<DeviceEvent>& event : argument.definition_events()) {
    if (AddDefinition(event) && donated)
      donated_events_.emplace_back(position, event);
  }
  if (donated) {
    for (const Ref<DeviceEvent>& event : argument.usage_events()) {
      if (event->IsKnownComplete()) continue;
      uses_.push_back(event);
      donated_events_.emplace_back(position, event);
    }
  } else if (program_.body.parameters[position]->donatable) {
    copied_.emplace_back(position, argument.raw_buffer());
    return;
  }
  slots_[position] = argument.raw_buffer();
}

void RunMemory::BindTheRest() {
  for (const auto& constants : program_.devices[device_.ordinal()].constants) {
    slots_[constants.slot] = constants.raw_buffer;
    for (const auto& event : constants.definition_events) AddDefinition(event);
  }
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (!slots_[slot]) slots_[slot] = NewBuffer(static_cast<int>(slot));
  }
}

Ref<AsyncValue> RunMemory::UndefinedArguments() const {
  ValueList undefined;
  for (const EventSpan events : {EventSpan(definitions_), EventSpan(uses_)}) {
    for (const Ref<DeviceEvent>& event : events) {
      if (!event->IsDefined()) undefined.push_back(event);
    }
  }
  return undefined.empty() ? nullptr : AfterAll(std::move(undefined));
}

// A failed reader does not fail a donor, so only definitions count.
absl::Status RunMemory::FirstArgumentError() const {
  for (const Ref<DeviceEvent>& event : definitions_) {
    if (!event->status().ok()) return event->status();
  }
  return absl::OkStatus();
}

absl::StatusOr<Ref<AsyncValue>> RunMemory::Allocate(Stream& stream) {
  for (const Ref<RawBuffer>& buffer : slots_) {
    if (buffer->allocation() != allocation_) continue;
    absl::StatusOr<Ref<AsyncValue>> frees = buffer->TryAllocate(stream);
    if (!frees.ok()) {
      return ExplainOutOfMemory(frees.status(), program_.body,
                                buffer->memory_space().kind());
    }
    if (*frees) return frees;
  }
  if (auto* observer = device_.backend().observer()) NameForReports(*observer);
  allocation_->Resolve();
  return nullptr;
}

void RunMemory::NameForReports(MemoryObserver& observer) const {
  observer.NameWork(
      absl::StrCat("the start of program '", program_.body.name, "'"));
  for (const auto& allocation : program_.body.allocations) {
    observer.NameMemory(Address({allocation.get()}),
                        allocation->shape.byte_size(), allocation->name);
  }
}

absl::Status RunMemory::WaitForArguments(Stream& stream) {
  for (const EventSpan events : {EventSpan(definitions_), EventSpan(uses_)}) {
    for (const Ref<DeviceEvent>& event : events) {
      SLUICE_RETURN_IF_ERROR(stream.Wait(*event));
    }
  }
  return absl::OkStatus();
}

CopyOp RunMemory::NextArgumentCopy() {
  const auto& [slot, original] = copied_[next_copy_++];
  return CopyOp{original->region(), slots_[slot]->region(), original->size()};
}

void RunMemory::Release(const Ref<DeviceEvent>& end) {
  // Whoever frees a buffer needs the order too, when the run is already over.
  if (!end->IsKnownComplete() || !HostOrder::Current().empty()) {
    for (const Ref<RawBuffer>& buffer : slots_) buffer->FreeAfter(end);
  }
  Clear();
}

void RunMemory::ReleaseAfterFailure() {
  for (const Ref<RawBuffer>& buffer : slots_) buffer->FreeAfter(EventSpan());
  // These events are known only here. Another argument's would not do: the free
  // goes on a use's stream, which must be behind the allocation.
  for (const auto& [slot, event] : donated_events_) {
    slots_[slot]->FreeAfter(event);
  }
  Clear();
}

void RunMemory::Clear() {
  slots_.clear();
  definitions_.clear();
  uses_.clear();
  donated_events_.clear();
  copied_.clear();
}

}  // namespace sluice::internal
