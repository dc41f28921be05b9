// How a HostOrder passes between threads.

#include "sluice/runtime/base/host_order.h"

#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "sluice/runtime/async/async_test_support.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {
namespace {

using absl::OkStatus;
using absl::Status;
using Ticks = std::vector<uint64_t>;

Ticks Known() {
  const HostOrder order = HostOrder::Current();
  return {order.ticks().begin(), order.ticks().end()};
}

void Learn(Ticks ticks) { HostOrder(std::move(ticks)).Adopt(); }

TEST(HostOrder, JoinsByTimelineAndIsForgottenAtTheEndOfAScope) {
  {
    const HostOrder::Scope outer;
    Learn({3, 1});
    {
      const HostOrder::Scope inner;
      Learn({2, 5, 1});
      Learn({1});
      EXPECT_EQ(Known(), (Ticks{3, 5, 1}));
    }
    EXPECT_EQ(Known(), (Ticks{3, 1}));
  }
  EXPECT_TRUE(HostOrder::Current().empty());
}

TEST(HostOrder, PassesFromTheResolverToWhoeverReadsTheOutcome) {
  const HostOrder::Scope scope;
  const Ref<AsyncValue> value = NewValue();
  std::jthread([&] {
    Learn({4});
    value->Resolve();
  }).join();
  EXPECT_TRUE(value->IsResolved());
  EXPECT_EQ(Known(), Ticks{});
  EXPECT_EQ(value->Wait(), OkStatus());
  EXPECT_EQ(Known(), Ticks{4});
}

TEST(HostOrder, AContinuationKnowsWhatItsCreatorAndTheResolverKnew) {
  const HostOrder::Scope scope;
  const Ref<AsyncValue> value = NewValue();
  Ticks in_continuation, in_callback, in_next;
  {
    const HostOrder::Scope creator;
    Learn({1});
    value->AndThen([&] { in_continuation = Known(); });
    Future<>(value).OnReady([&](const Status&) { in_callback = Known(); });
  }
  value->AndThen([&] { in_next = Known(); });
  Learn({0, 2});
  value->Resolve();
  EXPECT_EQ(in_continuation, (Ticks{1, 2}));
  EXPECT_EQ(in_callback, (Ticks{1, 2}));
  EXPECT_EQ(in_next, (Ticks{0, 2}));
  EXPECT_EQ(Known(), (Ticks{0, 2}));
}

TEST(HostOrder, AfterAllKnowsWhatEveryResolverKnew) {
  const HostOrder::Scope scope;
  const ValueList values = {NewValue(), NewValue(), NewValue()};
  const Ref<AsyncValue> all = AfterAll(values);
  for (const int i : {1, 0, 2}) {
    const HostOrder::Scope resolver;
    Ticks ticks(i + 1);
    ticks[i] = 1;
    Learn(ticks);
    values[i]->Resolve();
  }
  EXPECT_EQ(all->Wait(), OkStatus());
  EXPECT_EQ(Known(), (Ticks{1, 1, 1}));
}

TEST(HostOrder, AWorkerCarriesNothingFromOneTaskToTheNext) {
  Ticks first, second;
  {
    ThreadPool pool("pool", 1);
    {
      const HostOrder::Scope scope;
      Learn({1});
      pool.Schedule([&] { first = Known(); });
    }
    pool.Schedule([&] { second = Known(); });
  }
  EXPECT_EQ(first, Ticks{1});
  EXPECT_EQ(second, Ticks{});
}

}  // namespace
}  // namespace sluice::internal
