// When, and on which thread, continuations and callbacks run.

#include "sluice/runtime/async/continuations.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/runtime/async/async_test_support.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/task.h"
#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/async/work_runner.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {
namespace {

using absl::OkStatus;
using absl::Status;
using enum absl::StatusCode;
using ::absl_testing::StatusIs;
using ::testing::ElementsAre;

constexpr int kMillion = 1000000;

TEST(Continuations, RunInOrderAndBeforeAnyCallback) {
  const Ref<AsyncValue> value = NewValue();
  std::vector<int> order;
  Future<>(value).OnReady([&](const Status&) { order.push_back(3); });
  value->AndThen([&] { order.push_back(1); });
  Future<>(value).OnReady([&](const Status&) { order.push_back(4); });
  value->AndThen([&] { order.push_back(2); });
  value->Resolve();
  EXPECT_THAT(order, ElementsAre(1, 2, 3, 4));
}

TEST(Continuations, RunOnceWhenTheyRaceWithTheResolver) {
  ValueList values(20000);
  for (Ref<AsyncValue>& value : values) value = NewValue();
  std::atomic<size_t> calls = 0;
  std::latch start(2);
  std::jthread resolver([&] {
    start.arrive_and_wait();
    for (const Ref<AsyncValue>& value : values) value->Resolve();
  });
  start.arrive_and_wait();
  for (const Ref<AsyncValue>& value : values) value->AndThen([&] { ++calls; });
  resolver.join();
  EXPECT_EQ(calls, values.size());
}

TEST(Continuations, WaitForTheOutermostScope) {
  const Ref<AsyncValue> value = NewValue();
  bool ran = false;
  value->AndThen([&] { ran = true; });
  {
    const ContinuationScope outer;
    {
      const ContinuationScope inner;
      value->Resolve();
    }
    EXPECT_FALSE(ran);
    EXPECT_TRUE(InsideRuntime());
  }
  EXPECT_TRUE(ran);
  EXPECT_FALSE(InsideRuntime());
}

TEST(Continuations, RunBeforeTheirThreadBlocks) {
  const Ref<AsyncValue> first = NewValue();
  const Ref<AsyncValue> second = NewValue();
  Forward(first, second);
  const ContinuationScope scope;
  first->Resolve();
  EXPECT_EQ(second->Wait(), OkStatus());
}

TEST(Continuations, AChainOfAMillionDoesNotOverflowTheStack) {
  const Ref<AsyncValue> first = NewValue();
  Ref<AsyncValue> last = first;
  for (int i = 0; i < kMillion; ++i) {
    Ref<AsyncValue> next = NewValue();
    Forward(last, next);
    last = std::move(next);
  }
  first->Resolve(absl::InternalError("from the start"));
  EXPECT_THAT(last->Wait(), StatusIs(kInternal, "from the start"));
}

TEST(OnReady, AChainOfAMillionDoesNotOverflowTheStack) {
  Promise<int> first;
  Future<int> last = first.future();
  for (int i = 0; i < kMillion; ++i) {
    Promise<int> next;
    std::exchange(last, next.future())
        .OnReady([next = std::move(next)](absl::StatusOr<int> n) mutable {
          next.Set(*n + 1);
        });
  }
  first.Set(0);
  EXPECT_EQ(*last.Await(), kMillion);
}

TEST(OnReady, MayRegisterItselfAMillionTimesOnAReadyFuture) {
  struct Again {
    void operator()(const Status&) const {
      if (++*calls < kMillion) future.OnReady(*this);
    }
    Future<> future;
    int* calls;
  };
  const Future<> ready(OkStatus());
  int calls = 0;
  ready.OnReady(Again{ready, &calls});
  EXPECT_EQ(calls, kMillion);
}

TEST(OnReady, MayAwaitWhatALaterContinuationOfTheSameValueDelivers) {
  const Ref<AsyncValue> value = NewValue();
  const Ref<AsyncValue> later = NewValue();
  Status seen = absl::UnknownError("not called");
  Future<>(value).OnReady([&](const Status&) { seen = later->Wait(); });
  Forward(value, later);
  value->Resolve();
  EXPECT_EQ(seen, OkStatus());
}

TEST(OnReady, WhatACallbackResolvesTakesEffectAtOnce) {
  Promise<> inner;
  bool inner_ran = false;
  bool ran_at_once = false;
  inner.future().OnReady([&](const Status&) { inner_ran = true; });
  Future<>(OkStatus()).OnReady([&](const Status&) {
    inner.Set(OkStatus());
    ran_at_once = inner_ran;
  });
  EXPECT_TRUE(ran_at_once);
}

TEST(OnReady, AThrowingCallbackStopsNoOther) {
  Promise<> promise;
  int calls = 0;
  promise.future().OnReady(
      [](const Status&) { throw std::runtime_error("expected"); });
  promise.future().OnReady([&](const Status&) { ++calls; });
  promise.Set(OkStatus());
  EXPECT_EQ(calls, 1);
  EXPECT_FALSE(InsideRuntime());
}

TEST(UserCode, IsForwardedFromARestrictedThread) {
  Promise<> promise;
  Promise<bool> on_callback_thread;
  ThreadPool callbacks("callbacks", 1);
  ThreadPool restricted("restricted", 1, &callbacks);
  promise.future().OnReady([&](const Status&) {
    on_callback_thread.Set(callbacks.OwnsThisThread());
  });
  restricted.Schedule([&] { promise.Set(OkStatus()); });
  EXPECT_TRUE(*on_callback_thread.future().Await());
}

TEST(UserCode, LeavesNoCopyOfACallbackOnARestrictedThread) {
  // Copies where it would move, as a lambda with a const capture does.
  struct Callback {
    void operator()(const Status&) const {}
    const std::shared_ptr<int> token;
  };
  Promise<> promise;
  std::weak_ptr<int> token;
  {
    const Callback callback{std::make_shared<int>()};
    token = callback.token;
    promise.future().OnReady(callback);
  }
  struct Inbox final : WorkRunner {
    void ScheduleTask(TaskPtr added) override {
      copies = token->use_count();
      task = std::move(added);
    }
    const std::weak_ptr<int>* token = nullptr;
    int64_t copies = 0;
    TaskPtr task;
  } inbox;
  inbox.token = &token;
  std::jthread([&] {
    this_thread_role.user_code_runner = &inbox;
    promise.Set(OkStatus());
  }).join();
  EXPECT_EQ(inbox.copies, 1);
  Task::Run(std::move(inbox.task));
  EXPECT_TRUE(token.expired());
}

TEST(RunOffWatcher, LeavesOnlyAThreadThatPollsEvents) {
  Promise<bool> from_user, from_watcher;
  ThreadPool pool("pool", 1);
  RunOffWatcher(pool, [&] { from_user.Set(pool.OwnsThisThread()); });
  std::jthread([&] {
    this_thread_role.polls_events = true;
    RunOffWatcher(pool, [&] { from_watcher.Set(pool.OwnsThisThread()); });
  }).join();
  EXPECT_FALSE(*from_user.future().Await());
  EXPECT_TRUE(*from_watcher.future().Await());
}

}  // namespace
}  // namespace sluice::internal
