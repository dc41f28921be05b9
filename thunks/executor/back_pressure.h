// Keeps the callers of Execute, and of uploads, from running far ahead.
//
// A caller waits before it enqueues anything, so a wait that is interrupted has
// cost it nothing. A new run waits for the oldest of the runs ahead of it while
// any of these holds:
//
//   - The device has `max_runs_in_flight` runs queued.
//   - It would be parked behind a chain of that many.
//   - Its program has more than that many unfinished runs on the device, as it
//     does in a loop whose callback is slow.
//   - The runs of that chain and of that program are several, and keep much
//     memory alive: their batches, and the temporaries of suspended runs.
//   - Under a memory limit, there may be no room for it and for the runs that
//     have yet to allocate.
//
// An upload waits in the last case alone. Nothing waits inside a callback, or
// for a run that itself waits for a promise of the user's.

#ifndef SLUICE_THUNKS_EXECUTOR_BACK_PRESSURE_H_
#define SLUICE_THUNKS_EXECUTOR_BACK_PRESSURE_H_

#include <atomic>
#include <cstddef>

#include "absl/status/status.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/memory_space.h"
#include "sluice/thunks/executor/run.h"
#include "sluice/thunks/executor/run_tracker.h"

namespace sluice::internal {

// Beyond this, the memory that earlier runs keep alive counts as much.
inline constexpr size_t kRunAheadBytes = size_t{32} << 20;

// Whether this thread is the user's own, and not inside a callback.
bool ThisThreadMayWait();

// False if nothing can hold `run` back, which is the quick and usual case.
inline bool MayBeHeldBack(const RunTracker& tracker, const Run& run) {
  const size_t others = tracker.run_count();
  return others > 0 &&
         (others >= static_cast<size_t>(tracker.options().max_runs_in_flight) ||
          run.program().calls_host || tracker.fed_bytes() > kRunAheadBytes ||
          run.device().memory_space().has_limit());
}

// What stands between a run and being enqueued. At most one member is set.
struct Obstacle {
  bool is_in_the_way() const { return earlier_run || full_queue != nullptr; }

  Ref<AsyncValue> earlier_run;
  const std::atomic<int>* full_queue = nullptr;
  bool is_behind_promise = false;  // Then the run goes ahead, and is excused.
};

// `parked_on` are the events of the run's arguments that are still unset.
Obstacle FindObstacle(RunTracker& tracker, const Run& run,
                      const ValueList& parked_on);

// Both fail only with CANCELLED, if an InterruptionScope ends the wait.

// Returns when the obstacle has gone, or it is time to look again.
absl::Status WaitOut(const RunTracker& tracker, const Obstacle& obstacle);

// Called before `size` bytes are copied into `space`, outside any run.
absl::Status MakeRoomForUpload(RunTracker& tracker, MemorySpace& space,
                               size_t size);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_BACK_PRESSURE_H_
