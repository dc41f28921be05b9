#include "sluice/runtime/async/continuations.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/status/status.h"
#include "sluice/runtime/async/task.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::internal {
namespace {

constexpr int kMaxCallbackNesting = 16;

struct Pending {
  TaskQueue continuations;
  TaskQueue callbacks;
  bool held_back = false;
  int callback_nesting = 0;
};
constinit thread_local Pending pending;

// Inside a callback the thread starts afresh, so what the callback resolves
// takes effect at once. Past a nesting limit it joins the queue instead.
void RunCallback(TaskPtr callback) {
  if (WorkRunner* runner = this_thread_role.runner) runner->BeginUserCode();
  if (pending.callback_nesting == kMaxCallbackNesting) {
    RunCatching(std::move(callback));
    return;
  }
  const TaskQueue later = std::exchange(pending.callbacks, {});
  pending.held_back = false;
  ++pending.callback_nesting;
  RunCatching(std::move(callback));
  --pending.callback_nesting;
  pending.held_back = true;
  pending.callbacks = later;
}

}  // namespace

constinit thread_local ThreadRole this_thread_role;

ContinuationScope::ContinuationScope()
    : outermost_(!std::exchange(pending.held_back, true)) {}

ContinuationScope::~ContinuationScope() {
  if (!outermost_) return;
  RunPendingContinuations();
  pending.held_back = false;
}

void ContinuationScope::Add(TaskPtr continuation) {
  pending.continuations.Push(std::move(continuation));
}

void RunPendingContinuations() {
  while (true) {
    if (TaskPtr continuation = pending.continuations.Pop()) {
      Task::Run(std::move(continuation));
    } else if (TaskPtr callback = pending.callbacks.Pop()) {
      RunCallback(std::move(callback));
    } else {
      return;
    }
  }
}

bool InsideRuntime() {
  return this_thread_role.owned_by_runtime || pending.held_back ||
         pending.callback_nesting > 0;
}

void RunUserTask(TaskPtr task) {
  if (WorkRunner* runner = this_thread_role.user_code_runner) {
    runner->ScheduleTask(std::move(task));
    return;
  }
  const ContinuationScope scope;
  pending.callbacks.Push(std::move(task));
}

void RunCatching(TaskPtr task) {
  const absl::Status status = CatchExceptions("a callback", [&] {
    Task::Run(std::move(task));
    return absl::OkStatus();
  });
  if (!status.ok()) LOG(ERROR) << status.message();
}

}  // namespace sluice::internal
