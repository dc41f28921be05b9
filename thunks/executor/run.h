// One run of a program on one device: the resumable executor.
//
// CUDA has hidden synchronisation, in frees, pinned allocation and lazy
// loading, which deadlocks against a stream that waits for the host. So a run
// never makes a stream wait for something that has not been enqueued. It stops
// dispatching instead, and gives up its thread:
//
//   - It *parks* until its arguments' events are defined, taking no memory.
//   - It allocates everything at once, waiting for frees in flight if it must.
//   - It enqueues its thunks. When all that is left needs an event which is not
//     yet defined, such as the Done of a running host function, it *suspends*
//     (see cursor.h). Whoever defines the event resumes it.
//
// Exactly one thread dispatches at a time. A run that waits has left a single
// wake-up in `waiting_for_`, and the awaited value and Abort race to take it.
//
// A run has two events, both unset at first. The *usage event* stands for all
// that it does to memory, and the *definition event* for its results. On
// success they share one recording. On failure the definition event fails at
// once, but the usage event only when the streams have drained and all Work has
// ended; until then the run keeps its memory.

#ifndef SLUICE_THUNKS_EXECUTOR_RUN_H_
#define SLUICE_THUNKS_EXECUTOR_RUN_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/host_callback.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/buffers/tracked_device_buffer.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/thunks/executor/cursor.h"
#include "sluice/thunks/execution.h"
#include "sluice/thunks/loader/loaded_program.h"
#include "sluice/thunks/context/run_callbacks.h"
#include "sluice/thunks/context/run_memory.h"
#include "sluice/thunks/executor/run_tracker.h"

namespace sluice::internal {

class Run final : public RefCounted {
 public:
  // Something off the compute streams that uses the run's memory or callbacks.
  class Work {
   public:
    explicit Work(Run& run) : run_(&run) {}  // Already counted.
    Work(Work&&) = default;
    ~Work() {
      if (run_) run_->EndWork();
    }
    Run& run() const { return *run_; }

   private:
    Ref<Run> run_;
  };

  Run(Ref<const LoadedProgram> program, Device& device, int replica,
      OffloadStrategy strategy, std::unique_ptr<RunCallbacks> callbacks);

  // From any thread.

  const RunInfo& info() const { return info_; }
  const LoadedProgram& program() const { return *program_; }
  Device& device() const { return device_; }
  const Ref<DeviceEvent>& usage_event() const { return usage_event_; }
  const Ref<DeviceEvent>& definition_event() const { return definition_event_; }
  std::string Name() const;
  std::string Describe() const;

  // Fails the run at its next step, unless it has failed or finished.
  void Abort(absl::Status error);
  // The same for a run that waits for a promise when its client goes.
  void CancelForShutdown();
  bool aborted() const { return aborted_.load(std::memory_order_acquire); }
  absl::Status abort_status() const;

  // Whether it cannot end until the user keeps a promise.
  bool WaitsForPromise() const {
    return WaitGraph::FindPromise(*usage_event_) != nullptr;
  }

  // The same, but not by way of another run or of its own host function.
  bool WaitsDirectlyForPromise() const;

  // A receive's callback has returned. If it has kept its stream unfinished,
  // `supplied` is as good as a promise.
  void NoteOpenReceive(AsyncValue& supplied);

  // What to wait for next, for whoever wants the run to have ended.
  Ref<AsyncValue> NextStepToItsEnd() const {
    if (usage_event_->IsDefined()) return usage_event_->Completion();
    return usage_event_;
  }

  bool has_memory() const { return memory_.allocation().IsResolved(); }
  bool has_work_in_flight() const { return work_.load() > 1; }

  // Empty if the run has been aborted.
  std::optional<Work> TryBeginWork();

  // For Launch, which binds the memory and then starts the run.

  RunMemory& memory() { return memory_; }
  // A blocking run takes over this thread only if it `may_block`.
  void Start(bool may_block);

  // For thunks, on the dispatching thread.

  void* Address(const ShapedSlice& slice) const {
    return memory_.Address(slice);
  }
  Region RegionOf(const ShapedSlice& slice) const {
    return {Address(slice), slice.memory(), &device_};
  }
  Stream& stream(int index) const { return *streams_[index]; }

  // The thunk is over only when `event` is defined and its stream has been made
  // to wait for it. If the event fails, so does the run.
  void ContinueAfter(Ref<DeviceEvent> event) {
    continue_after_ = std::move(event);
  }

  // A copy of any kind, in the order of `stream`. `name` outlives the run.
  absl::Status CopyInOrder(std::string_view name, Stream& stream,
                           const CopyOp& copy);

  // A copy that follows the work so far on `stream`, but runs beside it, and
  // defines `done`. If this fails, `done` is left unset.
  absl::Status CopyAside(std::string_view name, Stream& stream,
                         const CopyOp& copy, const Ref<DeviceEvent>& done);

  Work BeginWork();

  // Puts a side effect, which will resolve `done`, in program order. Returns
  // the `done` of the one before it, or null.
  Ref<AsyncValue> TakeTurn(Ref<AsyncValue> done) {
    return std::exchange(last_effect_, std::move(done));
  }

  // For the cursor.

  Ref<DeviceEvent> TakeContinueAfter() { return std::move(continue_after_); }
  // `event` is defined.
  absl::Status WaitFor(DeviceEvent& event, Stream& stream);

  // For whoever holds Work.

  const RunCallbacks& callbacks() const { return *callbacks_; }
  const FfiLoadedHostCallbacks& ffi_callbacks() const;

  // Called by a host worker whose call has returned. It will take the next one
  // itself, if it is the thread that starts that.
  void OfferThisWorker() const;

  // Calls a host function or callback, unless the run has been aborted.
  template <typename Function>
  absl::Status CallUserCode(std::string_view what, Function function) const {
    if (aborted()) return abort_status();
    const HostCallbackScope inside_callback;
    const WaitGraph::UserCodeScope cannot_wait_for_itself(*definition_event_,
                                                          usage_event_.get());
    return CatchExceptions(what, function);
  }

  RunTracker::Record tracking;

  // The device memory that it will allocate. Launch sets it.
  size_t device_bytes = 0;

 private:
  enum class Phase : uint8_t { kParked, kAllocating, kCopying, kThunks };

  void NoteWaitFor(AsyncValue& value) const;
  void Resume(bool may_block);
  void Dispatch();
  absl::StatusOr<Ref<AsyncValue>> Advance();
  absl::StatusOr<Ref<AsyncValue>> Prepare();
  absl::Status CopyArgument(const CopyOp& copy);

  bool reports_errors() const {
    return program_->tracker->options().report_unseen_errors;
  }
  bool Suspend(const Ref<AsyncValue>& value);
  void Wake();
  absl::Status Finish();
  void Fail(const absl::Status& error);
  void EndWork();

  const Ref<const LoadedProgram> program_;
  Device& device_;
  const absl::Span<Stream* const> streams_;
  const RunInfo info_;
  const bool blocking_;
  const Ref<DeviceEvent> usage_event_;
  const Ref<DeviceEvent> definition_event_;
  std::unique_ptr<RunCallbacks> callbacks_;
  RunMemory memory_;

  // These belong to the dispatching thread.
  Phase phase_ = Phase::kParked;
  Cursor cursor_;
  Ref<DeviceEvent> continue_after_;

  Ref<AsyncValue> last_effect_;
  RunTracker::QueuePlace queue_place_;
  MemorySpace::ExpectedFree expected_free_;

  std::atomic<int> work_{1};  // The dispatch itself counts as one.
  std::atomic<bool> aborted_{false};
  std::atomic<bool> enqueued_{false};
  std::atomic<int> open_receives_{0};

  mutable std::mutex mutex_;
  absl::Status error_;
  Ref<AsyncValue> waiting_for_;
  Ref<AsyncValue> blocked_thread_;  // Resolved to wake a blocking run.

  HostOrder ended_work_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_RUN_H_
