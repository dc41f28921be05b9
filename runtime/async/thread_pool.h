// A work runner with up to a fixed number of threads, started on demand.
//
// One idle worker spins briefly on a mailbox, so that a task reaches it in a
// single cache-line transfer. The others, and in the end that one, sleep; the
// last to fall asleep, whose cache is warmest, is woken first. A worker that
// waits for an async value gives up its place to a replacement, so a task may
// wait for later tasks even in a pool of one.

#ifndef SLUICE_RUNTIME_ASYNC_THREAD_POOL_H_
#define SLUICE_RUNTIME_ASYNC_THREAD_POOL_H_

#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/runtime/async/futex.h"
#include "sluice/runtime/async/spin.h"
#include "sluice/runtime/async/task.h"
#include "sluice/runtime/async/work_runner.h"
#include "sluice/runtime/base/object_pool.h"

namespace sluice::internal {

class ThreadPool final : public WorkRunner {
 public:
  // With a `user_code_runner`, the workers run no user callbacks themselves.
  // A `max_threads` below 1 counts as 1. They run on `cores`, or else on any
  // that the pool's maker may use.
  ThreadPool(std::string name, int max_threads,
             WorkRunner* user_code_runner = nullptr,
             const std::vector<int>& cores = {});

  // Runs what is queued, and joins the workers. Not from one of them.
  ~ThreadPool() override;

  int max_threads() const { return max_threads_; }
  bool OwnsThisThread() const;

  void ScheduleTask(TaskPtr task) override;
  void BeginBlocking() override;
  void EndBlocking() override;
  void BeginUserCode() override;

  // Called by a worker whose task will end sooner than a thread could wake. The
  // next task that it schedules then wakes nobody, so a chain of tasks stays on
  // one core. Blocking or running a callback takes the promise back.
  void PromiseToReturnSoon();

  // Calls `body(i)` for each i below `count`, on this thread and on as many
  // workers as are free, and returns when all calls have. If one throws, the
  // exception is rethrown here, once no call is running.
  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> body);

  // Waits until no worker is running a task, or until `deadline`. Returns
  // whether that was so from the start.
  bool WaitUntilIdle(std::chrono::steady_clock::time_point deadline);

 private:
  bool TryMailbox(TaskPtr& task);
  bool WakeWorker(std::unique_lock<std::mutex>& lock);
  void Work();
  TaskPtr NextTask(AdaptiveSpinner& spinner);
  TaskPtr SpinOnMailbox(AdaptiveSpinner& spinner);

  const std::string name_;
  const int max_threads_;
  WorkRunner* const user_code_runner_;
  cpu_set_t cores_ = {};

  // Null, a mark that a worker is watching, or a task for that worker. Opened
  // only under the mutex, and only while the queue is empty.
  std::atomic<Task*> mailbox_{nullptr};
  // Keeps the mailbox's cache line to itself.
  [[maybe_unused]] char padding_[64];

  std::mutex mutex_;
  std::condition_variable idle_;
  TaskQueue queue_;
  std::atomic<int> awake_{0};  // Neither asleep nor blocked. Written locked.
  PoolVector<FutexWord*> sleepers_;  // Each word is 0 until it is woken.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_THREAD_POOL_H_
