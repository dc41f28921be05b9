// How a run waits, is woken, is aborted and is retired: all that takes its
// lock.

#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/unseen_errors.h"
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
  {
    std::lock_guard lock(mutex_);
    if (!error_.ok()) return false;
    // Abort may wake the run from a thread that knows none of this.
    ended_work_.Join(HostOrder::Current());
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
      Abort(absl::CancelledError(absl::StrCat(Name(), " was interrupted")));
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

void Run::Abort(absl::Status error) {
  {
    std::lock_guard lock(mutex_);
    if (!error_.ok()) return;
    error_ = reports_errors() ? WatchError(std::move(error), Name(),
                                           program_->has_side_effects)
                              : std::move(error);
    aborted_.store(true, std::memory_order_release);
    if (!waiting_for_) return;
  }
  ContinuationScope().Add(MakeTask([self = Ref(this)] { self->Wake(); }));
}

bool Run::WaitsDirectlyForPromise() const {
  std::unique_lock lock(mutex_);
  const Ref<AsyncValue> awaited = waiting_for_;
  lock.unlock();
  return awaited && (open_receives_ > 0 ||
                     WaitGraph::FindPromise(*awaited, /*through_runs=*/false));
}

void Run::CancelForShutdown() {
  if (aborted()) return;
  const absl::Status error = absl::CancelledError(absl::StrCat(
      Name(),
      " was cancelled: its client was destroyed while it waited for a "
      "promise"));
  Abort(reports_errors() ? WatchUnlessJustSeen(error, Name()) : error);
}

void Run::NoteOpenReceive(AsyncValue& supplied) {
  if (supplied.IsResolved()) return;
  ++open_receives_;
  NoteWaitFor(supplied);
  supplied.AndThen([self = Ref(this)] { --self->open_receives_; });
}

absl::Status Run::abort_status() const {
  if (!aborted()) return absl::OkStatus();
  std::lock_guard lock(mutex_);
  return error_;
}

Run::Work Run::BeginWork() {
  work_.fetch_add(1, std::memory_order_relaxed);
  return Work(*this);
}

std::optional<Run::Work> Run::TryBeginWork() {
  // A run fails under the lock before it gives up its own count.
  std::lock_guard lock(mutex_);
  if (!error_.ok()) return std::nullopt;
  return BeginWork();
}

void Run::EndWork() {
  if (const HostOrder known = HostOrder::Current(); !known.empty()) {
    std::lock_guard lock(mutex_);
    ended_work_.Join(known);
  }
  if (work_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  const ContinuationScope scope;
  if (!usage_event_->IsDefined()) {
    ended_work_.Adopt();
    // The arguments keep this event, and must not keep the error's payloads:
    // nobody can learn of the error through them.
    const absl::Status error = abort_status();
    usage_event_->SetDefinedStatus({error.code(), error.message()});
    cursor_.Clear();
    memory_.ReleaseAfterFailure();
  }
  if (callbacks_) RunUserCode([callbacks = std::move(callbacks_)] {});
  program_->tracker->Remove(*this);
}

const FfiLoadedHostCallbacks& Run::ffi_callbacks() const {
  static const absl::NoDestructor<FfiLoadedHostCallbacks> kNone;
  return callbacks_ ? callbacks_->ffi : *kNone;
}

std::string Run::Name() const {
  return absl::StrCat("run ", info_.run_id, " of program '",
                      program_->body.name, "' on ", device_.name());
}

std::string Run::Describe() const {
  Ref<AsyncValue> awaited;
  std::string state = "is queued or being dispatched";
  if (std::lock_guard lock(mutex_); enqueued_.load(std::memory_order_acquire)) {
    state = usage_event_->IsKnownComplete() ? "has finished"
                                            : "is waiting for the device";
  } else if (!error_.ok()) {
    state = absl::StrCat(work_.load() > 0
                             ? "is waiting for its work to end, after it failed"
                             : "has failed",
                         ": ", error_.message());
  } else if (waiting_for_) {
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
  return absl::StrCat(Name(), " ", state);
}

}  // namespace sluice::internal
