// The raw buffers of one run, by the slots of its program. Only the thread that
// dispatches the run changes it.

#ifndef SLUICE_THUNKS_CONTEXT_RUN_MEMORY_H_
#define SLUICE_THUNKS_CONTEXT_RUN_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice::internal {

class RunMemory {
 public:
  RunMemory(const LoadedProgram& program, Device& device, uint64_t run_id);

  // Fills a slot with memory that exists: an argument's, or the constants'.
  void Bind(int slot, Ref<RawBuffer> buffer) {
    slots_[slot] = std::move(buffer);
  }
  // Gives each other slot a buffer that has no memory yet.
  void BindTheRest();

  // Gives those buffers their memory. Returns null on success, or a value after
  // which to call it again.
  absl::StatusOr<Ref<AsyncValue>> Allocate(Stream& stream);
  // Resolved once they have it, or never will.
  AsyncValue& allocation() const { return *allocation_; }

  absl::Span<const Ref<RawBuffer>> slots() const { return slots_; }
  const Ref<RawBuffer>& raw_buffer(int slot) const { return slots_[slot]; }

  void* Address(const ShapedSlice& slice) const {
    return static_cast<char*>(slots_[slice.allocation->slot]->address()) +
           slice.allocation->slot_offset + slice.offset;
  }

  // Lets go of everything. `end` follows all of the run's work and its waits.
  void Release(const Ref<DeviceEvent>& end);
  // The same for a failed run whose work has finished.
  void ReleaseAfterFailure();

 private:
  void NameForReports(MemoryObserver& observer) const;

  const LoadedProgram& program_;
  Device& device_;
  const Ref<AsyncValue> allocation_;
  absl::InlinedVector<Ref<RawBuffer>, 4, PoolAllocator<Ref<RawBuffer>>> slots_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_CONTEXT_RUN_MEMORY_H_
