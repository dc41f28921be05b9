#include "sluice/thunks/context/run_memory.h"

#include <cstddef>
#include <cstdint>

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

void RunMemory::BindTheRest() {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot]) continue;
    const ProgramBody::Slot& wanted = program_.body.slots[slot];
    slots_[slot] = device_.memory_space(wanted.memory)
                       .NewRawBuffer(wanted.size, allocation_);
  }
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
  // The builder numbers its values, so the result's own name says more.
  for (const auto& [name, allocation, label] : program_.body.results) {
    if (!allocation->name.starts_with('%')) continue;
    observer.NameMemory(Address({allocation}), allocation->shape.byte_size(),
                        name);
  }
}

void RunMemory::Release(const Ref<DeviceEvent>& end) {
  // Whoever frees a buffer needs the order too, when the run is already over.
  if (!end->IsKnownComplete() || !HostOrder::Current().empty()) {
    for (const Ref<RawBuffer>& buffer : slots_) buffer->FreeAfter(end);
  }
  slots_.clear();
}

void RunMemory::ReleaseAfterFailure() {
  for (const Ref<RawBuffer>& buffer : slots_) buffer->FreeAfter(EventSpan());
  slots_.clear();
}

}  // namespace sluice::internal
