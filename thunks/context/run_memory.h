// The raw buffers of one run, and the events that guard its arguments.
// It belongs to the thread that dispatches the run.

#ifndef SLUICE_THUNKS_CONTEXT_RUN_MEMORY_H_
#define SLUICE_THUNKS_CONTEXT_RUN_MEMORY_H_

#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/buffers/tracked_device_buffer.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice::internal {

class RunMemory {
 public:
  RunMemory(const LoadedProgram& program, Device& device, uint64_t run_id);

  // Called under the argument's hold, for each argument, then BindTheRest.
  void BindArgument(int position, const AbstractTrackedDeviceBuffer& argument,
                    bool donated);
  void BindTheRest();

  const Ref<RawBuffer>& raw_buffer(int slot) const { return slots_[slot]; }

  const Ref<RawBuffer>* slots() const { return slots_.data(); }

  // Shared by all the buffers that the run allocates.
  AsyncValue& allocation() const { return *allocation_; }

  // Whether any argument has an event that is not known to have gone well.
  bool has_events() const { return !definitions_.empty() || !uses_.empty(); }

  // Resolves when the arguments' events are all defined. Null if they are.
  Ref<AsyncValue> UndefinedArguments() const;

  // Then, in this order:
  absl::Status FirstArgumentError() const;
  // Null on success, or a value after which to call it again.
  absl::StatusOr<Ref<AsyncValue>> Allocate(Stream& stream);
  absl::Status WaitForArguments(Stream& stream);
  // The program may overwrite an argument that was not donated, so it gets a
  // copy. Each call gives the next that is to be made.
  bool has_argument_to_copy() const { return next_copy_ < copied_.size(); }
  CopyOp NextArgumentCopy();

  void* Address(const ShapedSlice& slice) const {
    const Allocation& allocation = *slice.allocation;
    return static_cast<char*>(slots_[allocation.slot]->address()) +
           allocation.slot_offset + slice.offset;
  }

  // Lets go of everything. `end` follows all of the run's work and its waits.
  void Release(const Ref<DeviceEvent>& end);

  // The run's work has finished, but it may never have waited for its
  // arguments.
  void ReleaseAfterFailure();

 private:
  bool AddDefinition(const Ref<DeviceEvent>& event);
  Ref<RawBuffer> NewBuffer(int slot) const;
  void NameForReports(MemoryObserver& observer) const;
  void Clear();

  const LoadedProgram& program_;
  Device& device_;
  const Ref<AsyncValue> allocation_;
  absl::InlinedVector<Ref<RawBuffer>, 4, PoolAllocator<Ref<RawBuffer>>> slots_;
  PoolVector<Ref<DeviceEvent>> definitions_;  // Of the arguments, unless over.
  PoolVector<Ref<DeviceEvent>> uses_;         // Of the donated arguments.
  // The events of both kinds again, with the donated slot that each is about.
  PoolVector<std::pair<int, Ref<DeviceEvent>>> donated_events_;
  PoolVector<std::pair<int, Ref<RawBuffer>>> copied_;  // Slot and original.
  size_t next_copy_ = 0;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_CONTEXT_RUN_MEMORY_H_
