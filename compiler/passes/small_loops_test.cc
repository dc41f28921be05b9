#include "sluice/compiler/passes/small_loops.h"

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/passes/fuse.h"
#include "sluice/compiler/passes/order.h"
#include "sluice/compiler/passes/place.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;

Computation Merged(const Shape& state, Builder::Body body) {
  Computation computation = MakeComputation({{state}}, body);
  Place(computation, {});
  Fuse(computation, {});
  Order(computation, {});
  MergeSmallLoops(computation, {});
  EXPECT_THAT(Verify(computation), IsOk());
  return computation;
}

Tensors DoubleTenTimes(const Tensors& x) {
  return Repeat(10, x, [](Tensor, const Tensors& state) -> Tensors {
    return {state[0] + state[0]};
  });
}

TEST(SmallLoopsTest, ACountedLoopOverAFewNumbersIsAKernel) {
  const Computation merged = Merged(F32({8}), DoubleTenTimes);
  ASSERT_THAT(Outline(*merged.instructions), ElementsAre("kernel while"));
  EXPECT_GT(merged.instructions->at(0).cost, 10 * 8);
}

TEST(SmallLoopsTest, ALoopOverALargeArrayStaysALoop) {
  EXPECT_THAT(Outline(*Merged(F32({4096}), DoubleTenTimes).instructions),
              ElementsAre("thunk while"));
}

TEST(SmallLoopsTest, ALoopThatCallsTheHostStaysALoop) {
  const Computation merged = Merged(F32({8}), [](const Tensors& x) {
    return Repeat(10, x, [](Tensor, const Tensors& state) -> Tensors {
      return {CallHost(state[0])};
    });
  });
  EXPECT_THAT(Outline(*merged.instructions), ElementsAre("thunk while"));
}

Tensors DoubleUntilLarge(const Tensors& x) {
  return While(
      x[0].builder(), x,
      [](const Tensors& state) -> Tensors {
        return {Less(state[0], ScalarLike(state[0], 1e9))};
      },
      DoubleTenTimes);
}

TEST(SmallLoopsTest, AnUncountedLoopStaysALoopAroundAKernelOfManySteps) {
  const Computation merged = Merged(F32({}), DoubleUntilLarge);
  ASSERT_THAT(Outline(*merged.instructions), ElementsAre("thunk while"));
  ASSERT_THAT(Outline(merged.instructions->at(0).regions.at(0)),
              ElementsAre("kernel while"));
  const Instruction& kernel = merged.instructions->at(0).regions[0][0];
  EXPECT_FALSE(kernel.node->As<WhileOp>().trip_count);
  EXPECT_GT(kernel.cost, 1e5);
  EXPECT_LT(kernel.cost, 1e6);
}

TEST(SmallLoopsTest, ALoopAroundAnUncountedOneStaysALoop) {
  const Computation merged = Merged(F32({}), [](const Tensors& x) {
    return Repeat(3, x, [](Tensor, const Tensors& state) {
      return DoubleUntilLarge(state);
    });
  });
  EXPECT_THAT(Outline(*merged.instructions), ElementsAre("thunk while"));
}

}  // namespace
}  // namespace sluice::compiler
