#ifndef SLUICE_RUNTIME_ASYNC_WORK_RUNNER_H_
#define SLUICE_RUNTIME_ASYNC_WORK_RUNNER_H_

#include <utility>

#include "sluice/runtime/async/task.h"

namespace sluice::internal {

// Runs tasks on other threads. Thread-safe; scheduling never blocks.
class WorkRunner {
 public:
  virtual ~WorkRunner() = default;

  virtual void ScheduleTask(TaskPtr task) = 0;

  template <typename Function>
  void Schedule(Function function) {
    ScheduleTask(MakeTask(std::move(function)));
  }

  // One of the runner's own threads is about to wait for other work, or has
  // finished waiting. That work may need a thread of this runner.
  virtual void BeginBlocking() {}
  virtual void EndBlocking() {}

  // One of its threads is about to run user code, which may take any time.
  virtual void BeginUserCode() {}
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_WORK_RUNNER_H_
