#include "sluice/compiler/passes/order.h"

#include <vector>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/fuse.h"
#include "sluice/compiler/passes/place.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using enum MemoryKind;

Computation Ordered(const std::vector<TestParameter>& parameters,
                    Builder::Body body,
                    const std::vector<MemoryKind>& results = {}) {
  Computation computation = MakeComputation(parameters, body, results);
  Place(computation, {});
  Fuse(computation, {});
  Order(computation, {});
  EXPECT_THAT(Verify(computation), IsOk());
  return computation;
}

TEST(OrderTest, HostWorkAndItsFeedStartFirstAndFinishLast) {
  const Computation ordered =
      Ordered({{kMatrix}}, [](const Tensors& x) -> Tensors {
        const Tensor before = Named("before", MatMul(x[0], x[0]));
        const Tensor call = CallHost(Named("feed", x[0] + x[0]));
        return {call, Named("after", MatMul(before, before))};
      });
  EXPECT_THAT(Outline(*ordered.instructions),
              ElementsAre("kernel feed", "start host_call", "thunk before",
                          "thunk after", "done host_call"));
}

TEST(OrderTest, PureCallsOverlapButEffectsDoNot) {
  const auto two_calls = [](bool have_effects) {
    return Outline(*Ordered({{kMatrix}}, [&](const Tensors& x) -> Tensors {
                      return {Named("a", CallHost(x[0], have_effects)),
                              Named("b", CallHost(x[0], have_effects))};
                    }).instructions);
  };
  EXPECT_THAT(two_calls(false),
              ElementsAre("start a", "start b", "done a", "done b"));
  EXPECT_THAT(two_calls(true),
              ElementsAre("start a", "done a", "start b", "done b"));
}

TEST(OrderTest, AnUpdateWaitsForTheArraysOtherReaders) {
  const Computation ordered = Ordered(
      {{kMatrix}, {F32({1, 64})}, {S32({})}}, [](const Tensors& x) -> Tensors {
        return {DynamicUpdateSlice(x[0], x[1], {x[2], x[2]}),
                MatMul(x[0], x[0])};
      });
  EXPECT_THAT(Outline(*ordered.instructions),
              ElementsAre("thunk gemm", "kernel update"));
}

TEST(OrderTest, ALoopOverwritesItsStateAfterReadingIt) {
  const Computation ordered =
      Ordered({{kMatrix}, {kMatrix}}, [](const Tensors& x) {
        return Repeat(3, x, [](Tensor, const Tensors& state) -> Tensors {
          return {Named("overwrite", state[0] + state[0]),
                  Named("read", state[0] * state[1])};
        });
      });
  EXPECT_THAT(Outline(ordered.instructions->at(0).regions.at(0)),
              ElementsAre("kernel read", "kernel overwrite", "kernel map"));
}

TEST(OrderTest, DownloadsGoEarlyAndUploadsLate) {
  const Computation ordered =
      Ordered({{kMatrix}, {kMatrix, kPinnedHost}},
              [](const Tensors& x) -> Tensors {
                const Tensor up = Named("up", Transfer(x[1], kDevice));
                const Tensor a = Named("a", MatMul(x[0], x[0]));
                const Tensor b = Named("b", MatMul(a, a));
                const Tensor c = Named("c", MatMul(b, up));
                return {Named("down", Transfer(a, kPinnedHost)), c};
              },
              {kPinnedHost});
  EXPECT_THAT(
      Outline(*ordered.instructions),
      ElementsAre("thunk a", "thunk down", "thunk b", "thunk up", "thunk c"));
}

}  // namespace
}  // namespace sluice::compiler
