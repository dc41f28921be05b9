#include "sluice/compiler/passes/fuse.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/place.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using ::testing::SizeIs;

// Keeps the graph that its instructions point into.
struct Fused {
  Fused(size_t matrices, Builder::Body body)
      : computation(MakeComputation(
            std::vector<TestParameter>(matrices, {kMatrix}), body)) {
    Place(computation, {});
    Fuse(computation, {});
    EXPECT_THAT(Verify(computation), IsOk());
  }

  const Instruction& operator[](size_t i) const {
    return computation.instructions->at(i);
  }
  std::vector<std::string> outline() const {
    return Outline(*computation.instructions);
  }

  Computation computation;
};

Tensor Exp(Tensor x) { return Named("exp", Map(Function::kExp, {x})); }
Tensor Flip(Tensor x) { return Transpose(x, {1, 0}); }

TEST(FuseTest, AChainIsOneKernelThatWorksInPlace) {
  const Fused fused(
      2, [](const Tensors& x) -> Tensors { return {Exp(x[0] + x[1]) * x[0]}; });
  ASSERT_THAT(fused.outline(), ElementsAre("kernel map"));
  EXPECT_THAT(fused[0].members, SizeIs(3));
  EXPECT_THAT(fused[0].inputs, SizeIs(2));
  EXPECT_TRUE(fused[0].in_place);
}

TEST(FuseTest, AKernelThatTransposesItsInputDoesNotWorkInPlace) {
  const Fused fused(
      1, [](const Tensors& x) -> Tensors { return {Flip(x[0]) + x[0]}; });
  ASSERT_THAT(fused.outline(), ElementsAre("kernel map"));
  EXPECT_FALSE(fused[0].in_place);
}

TEST(FuseTest, ACheapValueIsComputedWhereverItIsWanted) {
  const Fused fused(1, [](const Tensors& x) -> Tensors {
    const Tensor cheap = x[0] + x[0];
    return {Flip(cheap) * cheap};
  });
  EXPECT_THAT(fused.outline(), ElementsAre("kernel map"));
}

TEST(FuseTest, ACostlyValueThatIsWantedTwiceIsStored) {
  const Fused fused(1, [](const Tensors& x) -> Tensors {
    const Tensor costly = Exp(x[0]);
    return {Flip(costly) * costly};
  });
  EXPECT_THAT(fused.outline(), ElementsAre("kernel exp", "kernel map"));
}

TEST(FuseTest, TheFirstKernelThatWantsACostlyValueStoresIt) {
  const Fused fused(1, [](const Tensors& x) -> Tensors {
    const Tensor costly = Exp(x[0]);
    return {Named("sum", costly + x[0]), Named("product", costly * x[0])};
  });
  ASSERT_THAT(fused.outline(), ElementsAre("kernel sum", "kernel product"));
  ASSERT_THAT(fused[0].outputs, SizeIs(2));
  EXPECT_EQ(fused[0].outputs[1].node->label, "exp");
  EXPECT_THAT(fused[1].inputs, ::testing::Contains(fused[0].outputs[1]));
}

TEST(FuseTest, AReductionTakesItsOperandsInButNotItsUsers) {
  const Fused fused(1, [](const Tensors& x) -> Tensors {
    return {Exp(Reduce(Function::kAdd, x[0] * x[0], {1}))};
  });
  EXPECT_THAT(fused.outline(), ElementsAre("kernel reduce", "kernel exp"));
}

TEST(FuseTest, ALibraryReadsAContiguousSliceWhereItLies) {
  const Fused fused(1, [](const Tensors& x) -> Tensors {
    return {MatMul(SliceAxis(x[0], 0, 16, 32), x[0])};
  });
  EXPECT_THAT(fused.outline(), ElementsAre("alias view", "thunk gemm"));
}

TEST(FuseTest, APartOfAnUpdatedArrayIsCopiedOutFirst) {
  const Fused fused(1, [](const Tensors& x) -> Tensors {
    const Tensor zero = Scalar(x[0].builder(), ElementType::kS32, 0);
    const Tensor row = SliceAxis(x[0], 0, 5, 1);
    return {DynamicUpdateSlice(x[0], row + row, {zero, zero})};
  });
  EXPECT_THAT(fused.outline(), ElementsAre("kernel view", "kernel update"));
}

TEST(FuseTest, NoKernelReadsMoreThanSixtyFourArrays) {
  const Fused fused(100, [](const Tensors& x) -> Tensors {
    Tensor sum = x[0];
    for (size_t i = 1; i < x.size(); ++i) sum = sum + x[i];
    return {sum};
  });
  ASSERT_THAT(fused.outline(), SizeIs(2));
  EXPECT_THAT(fused[0].inputs, SizeIs(37));
  EXPECT_THAT(fused[1].inputs, SizeIs(64));
}

TEST(FuseTest, HostCallsAreSplitAndRegionsAreFused) {
  const Fused fused(1, [](const Tensors& x) {
    return Repeat(3, x, [](Tensor, const Tensors& state) -> Tensors {
      return {CallHost(Exp(state[0] + state[0]))};
    });
  });
  ASSERT_THAT(fused.outline(), ElementsAre("thunk while"));
  EXPECT_THAT(Outline(fused[0].regions.at(0)),
              ElementsAre("kernel exp", "start host_call", "done host_call",
                          "kernel map"));
}

}  // namespace
}  // namespace sluice::compiler
