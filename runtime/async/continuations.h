// Where and when the work that follows an async value runs.
//
// Each thread queues its continuations and runs them in a loop, so a chain of
// any length needs constant stack. The runtime's own continuations, which are
// short and never block, all run before the first user callback. A callback
// that waits therefore cannot hold up the work it is waiting for.
//
// Threads that the runtime depends on, such as the completion watcher, run no
// user code at all: they forward it to a pool that is kept for the purpose.

#ifndef SLUICE_RUNTIME_ASYNC_CONTINUATIONS_H_
#define SLUICE_RUNTIME_ASYNC_CONTINUATIONS_H_

#include <utility>

#include "sluice/runtime/async/task.h"
#include "sluice/runtime/async/work_runner.h"

namespace sluice::internal {

// What the calling thread is for. All false or null on a user's thread.
struct ThreadRole {
  bool owned_by_runtime = false;
  bool polls_events = false;               // It must not dispatch or copy.
  WorkRunner* runner = nullptr;            // The pool it belongs to.
  WorkRunner* user_code_runner = nullptr;  // Where it sends user code.
};
extern constinit thread_local ThreadRole this_thread_role;

// Holds back this thread's continuations until the outermost scope ends, so
// that several values can be resolved before anything reacts.
class ContinuationScope {
 public:
  ContinuationScope();
  ContinuationScope(const ContinuationScope&) = delete;
  ContinuationScope& operator=(const ContinuationScope&) = delete;
  ~ContinuationScope();

  void Add(TaskPtr continuation);

 private:
  const bool outermost_;
};

// Runs what is held back. A thread calls it before it blocks.
void RunPendingContinuations();

// Whether the runtime is further up this thread's stack, or owns the thread.
// Such a thread must not wait for the runtime to become idle.
bool InsideRuntime();

void RunUserTask(TaskPtr task);

// Runs a user's callback or destructor where that is safe: soon, and on this
// thread if it may. The caller holds no lock. An exception is logged.
template <typename Function>
void RunUserCode(Function function) {
  RunUserTask(MakeTask(std::move(function)));
}

// Runs a task that may be user code, and logs an exception that escapes it.
void RunCatching(TaskPtr task);

// Calls `function` now, unless this thread polls events: then on `runner`.
template <typename Function>
void RunOffWatcher(WorkRunner& runner, Function function) {
  if (this_thread_role.polls_events) {
    runner.Schedule(std::move(function));
  } else {
    std::move(function)();
  }
}

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_CONTINUATIONS_H_
