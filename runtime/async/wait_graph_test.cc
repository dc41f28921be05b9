// Which waits the wait graph refuses.

#include "sluice/runtime/async/wait_graph.h"

#include <cstdint>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "absl/time/time.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/runtime/async/async_test_support.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {
namespace {

using absl::OkStatus;
using enum absl::StatusCode;
using ::absl_testing::StatusIs;
using ::testing::HasSubstr;

TEST(WaitGraph, RefusesAWaitForWhatIsParkedOnTheCallersOwnRun) {
  const Ref<AsyncValue> call = NewValue({"a host function", 7});
  const Ref<AsyncValue> results = NewValue({"the results", 7});
  const Ref<AsyncValue> parked = NewValue({"the results", 8});
  Forward(results, parked);
  {
    const WaitGraph::UserCodeScope scope(*call);
    EXPECT_THAT(results->Wait(), StatusIs(kFailedPrecondition));
    EXPECT_THAT(
        parked->Wait(),
        StatusIs(kFailedPrecondition,
                 HasSubstr("run 7 cannot wait for the results of run 8")));
  }
  EXPECT_EQ(WaitGraph::Describe(*call), "a host function of run 7");
  EXPECT_THAT(parked->Wait(absl::ZeroDuration()), StatusIs(kDeadlineExceeded));
  results->Resolve();
}

TEST(WaitGraph, AllowsAWaitForUnrelatedWork) {
  for (const uint64_t run_id : {7, 0}) {
    const Ref<AsyncValue> call = NewValue({"a host function", run_id});
    const WaitGraph::UserCodeScope scope(*call);
    EXPECT_THAT(NewValue()->Wait(absl::ZeroDuration()),
                StatusIs(kDeadlineExceeded));
    EXPECT_THAT(call->Wait(), StatusIs(kFailedPrecondition));
  }
}

TEST(WaitGraph, RefusesTheSecondOfTwoRunsThatWaitForEachOther) {
  const Ref<AsyncValue> first = NewValue({"a host function", 1});
  const Ref<AsyncValue> second = NewValue({"a host function", 2});
  SleepDetector detector(1);
  std::jthread thread([&] {
    detector.Watch();
    const WaitGraph::UserCodeScope scope(*first);
    EXPECT_EQ(second->Wait(), OkStatus());
  });
  detector.WaitForSleep();
  const WaitGraph::UserCodeScope scope(*second);
  EXPECT_THAT(first->Wait(), StatusIs(kFailedPrecondition));
  second->Resolve();
}

TEST(WaitGraph, DropsEdgesWhenTheWaiterResolves) {
  const Ref<AsyncValue> waiter = NewValue();
  const Ref<AsyncValue> awaited = NewValue();
  WaitGraph::AddEdge(*waiter, *awaited);
  EXPECT_FALSE(awaited->IsUnique());
  waiter->Resolve();
  EXPECT_TRUE(awaited->IsUnique());
  WaitGraph::AddEdge(*waiter, *awaited);
  EXPECT_TRUE(awaited->IsUnique());
}

}  // namespace
}  // namespace sluice::internal
