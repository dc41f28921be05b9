// How a run waits and is woken: all that takes its lock.

#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/thunks/executor/interruption.h"
#include "sluice/thunks/executor/run.h"

namespace sluice::internal {

// Returns true if another thread will resume the run, and may already have.
// Otherwise this thread goes on: it has waited, or the run is aborted.
bool Run::Suspend(const Ref<AsyncValue>& value) {
  Ref<AsyncValue> wake_up;
  if (blocking_ && phase_ >= Phase::kCopying) {
    wake_up = MakeRef<AsyncValue>(value->origin());
  }
  completion().OrderEndAfterThisThread();
  {
    // An abort that this does not see takes the lock later, in WakeToFail.
    std::lock_guard lock(mutex_);
    if (aborted()) return false;
    waiting_for_ = value;
    blocked_thread_ = wake_up;
  }
  value->AndThenQueued([self = Ref(this)] { self->Wake(); });
  if (!wake_up) return true;
  // Start has told the wait graph. This wait must not be refused.
  const WaitGraph::UserCodeScope untracked;
  while (InterruptionScope::IsActive() &&
         !wake_up->Wait(InterruptionScope::kPeriod).ok()) {
    if (InterruptionScope::IsInterrupted()) {
      completion().Abort(absl::CancelledError(
          absl::StrCat(completion().RunName(), " was interrupted")));
    }
  }
  wake_up->Wait().IgnoreError();
  return false;
}

void Run::Wake() {
  Ref<AsyncValue> awaited;
  Ref<AsyncValue> blocked_thread;
  {
    std::lock_guard lock(mutex_);
    awaited = std::move(waiting_for_);
    blocked_thread = std::move(blocked_thread_);
  }
  if (blocked_thread) {
    blocked_thread->Resolve();
  } else if (awaited) {
    Resume(/*may_block=*/false);
  }
}

// The run has been aborted, so what it waits for no longer matters.
void Run::WakeToFail() {
  if (std::lock_guard lock(mutex_); !waiting_for_) return;
  ContinuationScope().Add(MakeTask([self = Ref(this)] { self->Wake(); }));
}

bool Run::WaitsDirectlyForPromise() const {
  std::unique_lock lock(mutex_);
  const Ref<AsyncValue> awaited = waiting_for_;
  lock.unlock();
  return awaited && (completion().has_open_receives() ||
                     WaitGraph::FindPromise(*awaited, /*through_runs=*/false));
}

std::string Run::Describe() const {
  Ref<AsyncValue> awaited;
  std::string state = "is queued or being dispatched";
  if (enqueued_.load(std::memory_order_acquire)) {
    state = completion().usage_event()->IsKnownComplete()
                ? "has finished"
                : "is waiting for the device";
  } else if (aborted()) {
    state =
        absl::StrCat(completion().has_ended()
                         ? "has failed"
                         : "is waiting for its work to end, after it failed",
                     ": ", completion().abort_status().message());
  } else if (std::lock_guard lock(mutex_); waiting_for_) {
    // The run is still, so its position can be read.
    awaited = waiting_for_;
    const Thunk* thunk = cursor_.waiting_at();
    state = phase_ == Phase::kParked ? "is parked"
            : thunk == nullptr       ? "is suspended before its first thunk"
                                     : absl::StrCat("is suspended at thunk '",
                                                    thunk->info().name, "'");
  }
  if (awaited) {
    absl::StrAppend(&state, ", waiting for ", WaitGraph::Describe(*awaited));
  }
  return absl::StrCat(completion().RunName(), " ", state);
}

}  // namespace sluice::internal
