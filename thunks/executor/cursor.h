// A run's place in its schedule. It belongs to the thread that dispatches.
//
// Steps go in order until one has to wait for an event that is not yet defined,
// as a Done does whose host function is still running. That step is *deferred*,
// and so is each later one whose footprint conflicts with a deferred one. The
// rest go ahead, so the device has work while the host does. This reaches to
// the end of the body that the step is in, and until kMaxDeferred steps are
// waiting.
//
// Reading a selector stops everything, until the device has computed it.

#ifndef SLUICE_THUNKS_EXECUTOR_CURSOR_H_
#define SLUICE_THUNKS_EXECUTOR_CURSOR_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/staging_pool.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/loader/schedule.h"

namespace sluice::internal {

class Cursor {
 public:
  Cursor(RunContext& run, bool looks_ahead);

  // Takes all the steps that it can. Returns what it has to wait for before it
  // is called again, or null at the end.
  absl::StatusOr<Ref<AsyncValue>> Advance();

  // The thunk at which it last had to wait, if any.
  const Thunk* waiting_at() const { return waiting_at_; }
  bool waits_for_device() const { return selecting_ != nullptr; }

  // After a failure, once the run's work has ended.
  void Clear();

 private:
  // One pass, or several, through a body.
  struct Frame {
    const Schedule* steps;
    size_t next;
    int64_t repeats_left;
    size_t first_deferred;  // Those before belong to outer frames.
    bool rescan = false;    // A deferred step may have become free to go.
  };

  struct Deferred {
    const Step* step;
    Ref<DeviceEvent> event;  // Null until the step has been taken.
  };

  void Enter(const Schedule& steps, int64_t repeats);
  absl::Status TakeNext(Frame& frame);
  absl::StatusOr<bool> CatchUp();
  bool CanLookAhead(const Frame& frame) const;
  bool Conflicts(const Step& step, size_t first, size_t last) const;
  Ref<AsyncValue> FirstDeferredEvent(const Frame& frame);

  // cursor_steps.cc
  absl::Status Take(const Step& step, size_t defer_at);
  absl::Status FinishWaiting(const Step& step, DeviceEvent& event) const;
  absl::Status Enqueue(const Thunk& thunk, Stream& stream) const;
  absl::Status EnqueueAsSlice(const Thunk& thunk, Stream& stream) const;
  absl::Status EnqueueRecorded(const Step::Details& details,
                               Stream& stream) const;
  absl::Status RunInParallel(const Step::Details& details,
                             Stream& stream) const;
  absl::Status FetchSelector(const Step& step, Stream& stream);
  absl::Status Select();

  RunContext& run_;
  MemoryObserver* const observer_;
  const bool looks_ahead_;
  int64_t steps_left_;
  absl::InlinedVector<Frame, 2, PoolAllocator<Frame>> frames_;
  absl::InlinedVector<Deferred, 2, PoolAllocator<Deferred>> deferred_;
  const Thunk* waiting_at_ = nullptr;

  const Step* selecting_ = nullptr;
  Ref<AsyncValue> selector_ready_;  // Null if it can be read at once.
  Ref<Staging> selector_copy_;      // Null if it is read in place.
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_CURSOR_H_
