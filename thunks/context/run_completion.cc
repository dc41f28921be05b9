#include "sluice/thunks/context/run_completion.h"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/unseen_errors.h"
#include "sluice/runtime/async/wait_graph.h"

namespace sluice::internal {

RunCompletion::RunCompletion(const LoadedProgram& program, Device& device,
                             uint64_t run_id, Owner owner)
    : program_(program),
      device_(device),
      run_id_(run_id),
      owner_(std::move(owner)),
      usage_event_(device.NewEvent({"the end", run_id})),
      definition_event_(device.NewEvent({"the results", run_id})) {}

std::string RunCompletion::RunName() const {
  return absl::StrCat("run ", run_id_, " of program '", program_.body.name,
                      "' on ", device_.name());
}

Ref<AsyncValue> RunCompletion::NextStepToItsEnd() const {
  if (usage_event_->IsDefined()) return usage_event_->Completion();
  return usage_event_;
}

void RunCompletion::Abort(absl::Status error) {
  {
    std::lock_guard lock(mutex_);
    if (!error_.ok()) return;
    error_ =
        owner_.report_unseen_errors
            ? WatchError(std::move(error), RunName(), program_.has_side_effects)
            : std::move(error);
    aborted_.store(true, std::memory_order_release);
  }
  owner_.on_abort();
}

void RunCompletion::CancelForShutdown() {
  if (aborted()) return;
  const absl::Status error = absl::CancelledError(absl::StrCat(
      RunName(),
      " was cancelled: its client was destroyed while it waited for a "
      "promise"));
  Abort(owner_.report_unseen_errors ? WatchUnlessJustSeen(error, RunName())
                                    : error);
}

absl::Status RunCompletion::abort_status() const {
  if (!aborted()) return absl::OkStatus();
  std::lock_guard lock(mutex_);
  return error_;
}

RunCompletion::Work RunCompletion::BeginWork() {
  work_.fetch_add(1, std::memory_order_relaxed);
  return Work(*this);
}

std::optional<RunCompletion::Work> RunCompletion::TryBeginWork() {
  // A run fails under the lock before it gives up its own count.
  std::lock_guard lock(mutex_);
  if (!error_.ok()) return std::nullopt;
  return BeginWork();
}

void RunCompletion::OrderEndAfterThisThread() {
  if (const HostOrder known = HostOrder::Current(); !known.empty()) {
    std::lock_guard lock(mutex_);
    before_end_.Join(known);
  }
}

void RunCompletion::EndWork() {
  OrderEndAfterThisThread();
  if (work_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  const ContinuationScope scope;
  const bool failed = !usage_event_->IsDefined();
  if (failed) {
    before_end_.Adopt();
    // The arguments keep this event, and must not keep the error's payloads:
    // nobody can learn of the error through them.
    const absl::Status error = abort_status();
    usage_event_->SetDefinedStatus({error.code(), error.message()});
  }
  owner_.on_end(failed);
}

void RunCompletion::NoteWaitFor(AsyncValue& value) const {
  WaitGraph::AddEdge(*usage_event_, value);
  WaitGraph::AddEdge(*definition_event_, value);
}

bool RunCompletion::WaitsForPromise() const {
  return WaitGraph::FindPromise(*usage_event_) != nullptr;
}

void RunCompletion::NoteOpenReceive(AsyncValue& supplied) {
  if (supplied.IsResolved()) return;
  ++open_receives_;
  NoteWaitFor(supplied);
  supplied.AndThen([self = Ref(this)] { --self->open_receives_; });
}

}  // namespace sluice::internal
