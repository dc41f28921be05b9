// One thread that polls recorded events and resolves their marks.
//
// Polling beats a driver callback twice over. A callback stalls its stream for
// tens of microseconds, and never runs after a fault, which would leave futures
// unresolved; a query returns the fault. The thread spins briefly after any
// news, then backs off, and sleeps while nothing is watched. It runs only the
// runtime's short continuations, and no user code.

#ifndef SLUICE_GPU_COMPLETION_WATCHER_H_
#define SLUICE_GPU_COMPLETION_WATCHER_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "sluice/gpu/gpu_stream.h"
#include "sluice/runtime/async/work_runner.h"
#include "sluice/runtime/ref.h"

namespace sluice::gpu {

class CompletionWatcher {
 public:
  static absl::StatusOr<std::unique_ptr<CompletionWatcher>> Start(
      internal::WorkRunner& user_code_runner);
  ~CompletionWatcher();  // Nothing is watched any more.

  void Watch(Ref<GpuMark> mark);

  // Like ThreadPool::WaitUntilIdle.
  bool WaitUntilIdle(std::chrono::steady_clock::time_point deadline);

 private:
  // The watched marks of one stream, in its order. Only the first is polled.
  struct Queue {
    const internal::Stream* stream;
    std::vector<Ref<GpuMark>> marks;
  };

  CompletionWatcher() = default;

  void Run();
  bool SleepUntilNews();
  void Nap(std::chrono::nanoseconds duration);
  bool TakeIncoming();
  bool PollQueues();

  std::mutex mutex_;
  std::condition_variable news_;
  std::condition_variable idle_changed_;
  std::vector<Ref<GpuMark>> incoming_;
  std::atomic<bool> has_incoming_{false};  // Written under the mutex.
  bool idle_ = false;
  bool stopping_ = false;

  // These belong to the thread.
  std::vector<Queue> queues_;
  int watched_ = 0;

  std::thread thread_;
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_COMPLETION_WATCHER_H_
