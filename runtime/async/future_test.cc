// Futures, promises and AfterAll.

#include "sluice/runtime/future.h"

#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "absl/time/time.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/runtime/async/async_test_support.h"
#include "sluice/runtime/async/async_value.h"

namespace sluice::internal {
namespace {

using absl::OkStatus;
using absl::Status;
using enum absl::StatusCode;
using ::absl_testing::StatusIs;
using ::testing::HasSubstr;

TEST(Future, GivesTheFirstOutcomeToEveryCopy) {
  Promise<std::string> promise;
  const Future<std::string> future = promise.future();
  EXPECT_FALSE(future.IsReady());
  promise.Set("first");
  promise.Set(absl::InternalError("second"));
  EXPECT_TRUE(future.IsReady());
  EXPECT_EQ(*future.Await(), "first");
  EXPECT_EQ(*promise.future().Await(), "first");
}

TEST(Future, KeepsAnErrorsCodeAndMessage) {
  const Status error = absl::DataLossError("gone");
  EXPECT_EQ(Future<int>(error).Await().status(), error);
  EXPECT_EQ(Future<>(error).Await(), error);
}

TEST(Future, WakesEverySleepingWaiter) {
  constexpr int kWaiters = 4;
  for (int round = 0; round < 200; ++round) {
    Promise<int> promise;
    SleepDetector detector(kWaiters);
    std::vector<std::jthread> waiters;
    for (int i = 0; i < kWaiters; ++i) {
      waiters.emplace_back([&detector, round, future = promise.future()] {
        detector.Watch();
        EXPECT_EQ(*future.Await(), round);
      });
    }
    detector.WaitForSleep();
    promise.Set(round);
  }
}

TEST(Future, AwaitForSaysWhatHoldsItUpAndCanBeRepeated) {
  Promise<> promise;
  const Future<> results(NewValue({"the results", 7}));
  Forward(promise.future().state(), results.state());
  EXPECT_THAT(results.AwaitFor(absl::Milliseconds(1)),
              StatusIs(kDeadlineExceeded,
                       "gave up after 1ms of waiting for the results of run 7, "
                       "held up by a promise"));
  EXPECT_THAT(promise.future().AwaitFor(absl::ZeroDuration()),
              StatusIs(kDeadlineExceeded, HasSubstr("waiting for a promise")));
  promise.Set(OkStatus());
  EXPECT_EQ(results.AwaitFor(absl::ZeroDuration()), OkStatus());
}

TEST(Future, FailsAtOnceInAForkedChild) {
  Promise<> promise;
  const Future<> future = promise.future();
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = absl::IsFailedPrecondition(future.Await());
    _exit(refused && Future<>(OkStatus()).Await().ok() ? 0 : 1);
  }
  int exit_status = -1;
  ASSERT_EQ(waitpid(child, &exit_status, 0), child);
  EXPECT_EQ(exit_status, 0);
  EXPECT_FALSE(future.IsReady());
}

TEST(Promise, FailsItsFutureWhenDroppedOrOverwritten) {
  const Future<int> dropped = Promise<int>().future();
  EXPECT_THAT(dropped.Await().status(),
              StatusIs(kAborted, HasSubstr("dropped")));

  Promise<> promise;
  const Future<> overwritten = promise.future();
  promise = Promise<>();
  const Future<> fresh = promise.future();
  EXPECT_THAT(overwritten.Await(), StatusIs(kAborted));
  EXPECT_FALSE(fresh.IsReady());
}

TEST(Promise, MovingPassesOnTheDuty) {
  auto first = std::make_unique<Promise<int>>();
  const Future<int> future = first->future();
  Promise<int> second = std::move(*first);
  first.reset();
  EXPECT_FALSE(future.IsReady());
  second.Set(3);
  EXPECT_EQ(*future.Await(), 3);
}

TEST(Promise, MayBeDestroyedByItsOwnCallback) {
  auto promise = std::make_unique<Promise<>>();
  promise->future().OnReady([&](const Status&) { promise.reset(); });
  promise->Set(OkStatus());
  EXPECT_EQ(promise, nullptr);
}

TEST(AfterAll, OfNoneIsReady) {
  const Future<> all = sluice::AfterAll({});
  EXPECT_TRUE(all.IsReady());
  EXPECT_EQ(all.Await(), OkStatus());
}

TEST(AfterAll, WaitsForAllAndCarriesTheFirstErrorInTheirOrder) {
  Promise<> a, b, c;
  const Future<> all = sluice::AfterAll({a.future(), b.future(), c.future()});
  c.Set(absl::InternalError("c"));
  b.Set(absl::NotFoundError("b"));
  EXPECT_FALSE(all.IsReady());
  a.Set(OkStatus());
  EXPECT_THAT(all.Await(), StatusIs(kNotFound, "b"));
}

TEST(AfterAll, SeesWhatManyThreadsWroteBeforeResolving) {
  constexpr int kThreads = 4;
  constexpr int kCount = 4000;
  std::vector<Promise<>> promises(kCount);
  std::vector<Future<>> futures;
  for (const Promise<>& promise : promises) futures.push_back(promise.future());
  std::vector<int> written(kCount);
  std::vector<std::jthread> threads;
  for (int first = 0; first < kThreads; ++first) {
    threads.emplace_back([&, first] {
      for (int i = first; i < kCount; i += kThreads) {
        written[i] = 1;
        promises[i].Set(OkStatus());
      }
    });
  }
  EXPECT_EQ(sluice::AfterAll(futures).Await(), OkStatus());
  EXPECT_EQ(written, std::vector<int>(kCount, 1));
}

}  // namespace
}  // namespace sluice::internal
