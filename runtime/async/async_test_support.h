// What the tests of async values share.

#ifndef SLUICE_RUNTIME_ASYNC_ASYNC_TEST_SUPPORT_H_
#define SLUICE_RUNTIME_ASYNC_ASYNC_TEST_SUPPORT_H_

#include <latch>

#include "gtest/gtest.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/task.h"
#include "sluice/runtime/async/work_runner.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

inline Ref<AsyncValue> NewValue(ValueOrigin origin = {}) {
  return MakeRef<AsyncValue>(origin);
}

// Stands in for a thread's pool, to tell when that thread goes to sleep.
class SleepDetector final : public WorkRunner {
 public:
  explicit SleepDetector(int threads) : asleep_(threads) {}

  void Watch() { this_thread_role.runner = this; }
  void WaitForSleep() { asleep_.wait(); }

  void ScheduleTask(TaskPtr) override { ADD_FAILURE() << "unexpected task"; }
  void BeginBlocking() override { asleep_.count_down(); }

 private:
  std::latch asleep_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_ASYNC_TEST_SUPPORT_H_
