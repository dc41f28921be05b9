// What a run must do about its arguments before its first thunk: wait for the
// events that guard them, and copy those that it overwrites but was not given.
// The program's constants count as arguments here. It belongs to the thread
// that dispatches the run.

#ifndef SLUICE_THUNKS_EXECUTOR_RUN_ARGUMENTS_H_
#define SLUICE_THUNKS_EXECUTOR_RUN_ARGUMENTS_H_

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/buffers/tracked_device_buffer.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/thunks/context/run_memory.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice::internal {

class RunArguments {
 public:
  explicit RunArguments(RunMemory& memory) : memory_(memory) {}

  // Called under the argument's hold.
  void Bind(const Allocation& parameter,
            const AbstractTrackedDeviceBuffer& argument, bool donated);
  void Bind(const LoadedProgram::Constants& constants);

  // The rest are called in this order.

  // Resolves when the arguments' events are all defined. Null if they are.
  Ref<AsyncValue> UndefinedEvents() const;
  absl::Status FirstError() const;
  // Once the run has its memory.
  absl::Status MakeStreamWait(Stream& stream) const;
  // Each call gives the next copy that is to be made.
  bool has_copy_to_make() const { return next_copy_ < copied_.size(); }
  CopyOp NextCopy();

  // A failed run may never have waited for the events of its donated arguments,
  // so their memory must not be freed before them.
  void FreeDonationsAfterTheirEvents() const;
  void Clear();

 private:
  bool AddDefinition(const Ref<DeviceEvent>& event);

  RunMemory& memory_;
  PoolVector<Ref<DeviceEvent>> definitions_;  // Unless known to have gone well.
  PoolVector<Ref<DeviceEvent>> uses_;         // Of the donated arguments.
  // The events of both kinds again, with the donated slot that each is about.
  PoolVector<std::pair<int, Ref<DeviceEvent>>> donated_events_;
  PoolVector<std::pair<int, Ref<RawBuffer>>> copied_;  // Slot and original.
  size_t next_copy_ = 0;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_RUN_ARGUMENTS_H_
