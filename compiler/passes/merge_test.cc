#include "sluice/compiler/passes/merge.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/loops.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/epilogues.h"
#include "sluice/compiler/passes/fuse.h"
#include "sluice/compiler/passes/place.h"
#include "sluice/compiler/passes/split.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using ::testing::SizeIs;

// The passes up to the one that merges kernels.
struct Merged {
  Merged(const std::vector<TestParameter>& parameters, Builder::Body body)
      : computation(MakeComputation(parameters, body)) {
    for (const auto pass :
         {Place, FoldEpilogues, SplitReductions, Fuse, MergeKernels}) {
      pass(computation, {});
      EXPECT_THAT(Verify(computation), IsOk());
    }
  }

  const Instruction& operator[](size_t i) const {
    return computation.instructions->at(i);
  }
  std::vector<std::string> outline() const {
    return Outline(*computation.instructions);
  }

  Computation computation;
};

Tensor SumAlong(Tensor x, int64_t axis) {
  return Reduce(Function::kAdd, x, {axis});
}

// Repeats a vector along one axis of a matrix like `x`.
Tensor RepeatedAlong(Tensor vector, int64_t axis, Tensor x) {
  return Broadcast(vector, x.dims(), {1 - axis});
}

Tensors Softmax(const Tensors& x) {
  const Tensor most =
      RepeatedAlong(Reduce(Function::kMaximum, x[0], {1}), 1, x[0]);
  const Tensor powers = Map(Function::kExp, {x[0] - most});
  return {powers / RepeatedAlong(SumAlong(powers, 1), 1, x[0])};
}

TEST(MergeTest, ASoftmaxIsOneKernelThatStoresOnlyItsResultInPlace) {
  const Merged merged({{kMatrix}}, Softmax);
  ASSERT_THAT(merged.outline(), ElementsAre("kernel reduce"));
  EXPECT_THAT(merged[0].inputs, SizeIs(1));
  EXPECT_THAT(merged[0].outputs, SizeIs(1));
  EXPECT_TRUE(merged[0].in_place);
}

TEST(MergeTest, TotalsOfRowsThatGoToColumnsNeedASecondKernel) {
  const Merged merged({{kMatrix}}, [](const Tensors& x) -> Tensors {
    return {x[0] - RepeatedAlong(SumAlong(x[0], 1), 0, x[0])};
  });
  EXPECT_THAT(merged.outline(), ElementsAre("kernel reduce", "kernel map"));
}

TEST(MergeTest, ReductionsJoinOnlyAlongTheSameAxes) {
  const Merged merged({{kMatrix}}, [](const Tensors& x) -> Tensors {
    return {Named("rows", SumAlong(x[0], 1)),
            Named("columns", SumAlong(x[0], 0)), SumAlong(x[0] * x[0], 1)};
  });
  ASSERT_THAT(merged.outline(), ElementsAre("kernel columns", "kernel rows"));
  EXPECT_THAT(merged[1].outputs, SizeIs(2));
}

TEST(MergeTest, KernelsStayApartIfTheSecondNeedsWorkThatNeedsTheFirst) {
  const Merged merged({{kMatrix}}, [](const Tensors& x) -> Tensors {
    const Tensor square = Named("square", x[0] * x[0]);
    return {Named("sum", MatMul(square, square) + x[0])};
  });
  EXPECT_THAT(merged.outline(),
              ElementsAre("kernel square", "thunk gemm", "kernel sum"));
}

TEST(MergeTest, WorkThatNeedsTheFirstGoesAfterBoth) {
  const Merged merged({{kMatrix}}, [](const Tensors& x) -> Tensors {
    const Tensor square = x[0] * x[0];
    return {MatMul(square, square), Named("sum", x[0] + x[0])};
  });
  EXPECT_THAT(merged.outline(), ElementsAre("kernel sum", "thunk gemm"));
}

TEST(MergeTest, NoKernelMovesPastHostWork) {
  const Merged merged({{kMatrix}}, [](const Tensors& x) -> Tensors {
    return {CallHost(x[0] * x[0]), x[0] + x[0]};
  });
  EXPECT_THAT(merged.outline(), ElementsAre("kernel map", "start host_call",
                                            "done host_call", "kernel map"));
}

TEST(MergeTest, AKernelThatWorksInPlaceDoesNotJoinOneThatCannot) {
  const Merged merged({{kMatrix}}, [](const Tensors& x) -> Tensors {
    return {Transpose(x[0], {1, 0}) + x[0], x[0] * x[0]};
  });
  ASSERT_THAT(merged.outline(), SizeIs(2));
  EXPECT_TRUE(merged[1].in_place);
}

TEST(SplitTest, FewLongRowsAreCutIntoPartsThatShareAKernel) {
  const Merged merged({{F32({4, 1 << 20})}}, [](const Tensors& x) -> Tensors {
    return {SumAlong(x[0], 1), SumAlong(x[0] * x[0], 1)};
  });
  ASSERT_THAT(merged.outline(), ElementsAre("kernel reduce", "kernel reduce"));
  EXPECT_GE(4 * PartsOf(*merged[0].node), kMultiprocessors);
  EXPECT_EQ(PartsOf(*merged[1].node), 1);
}

TEST(SplitTest, ASoftmaxStaysWholeWhileABlockCanHoldARow) {
  EXPECT_THAT(Merged({{F32({64, 50'000})}}, Softmax).outline(), SizeIs(1));
  EXPECT_THAT(Merged({{F32({64, 60'000})}}, Softmax).outline(), SizeIs(5));
}

TEST(EpiloguesTest, AProductAddsARowButNotAColumn) {
  for (const int64_t axis : {0, 1}) {
    const Merged merged(
        {{kMatrix}, {F32({64})}}, [&](const Tensors& x) -> Tensors {
          return {MatMul(x[0], x[0]) + RepeatedAlong(x[1], axis, x[0])};
        });
    EXPECT_THAT(merged[0].inputs, SizeIs(axis == 0 ? 3 : 2));
    EXPECT_EQ(merged[1].action, axis == 0 ? Action::kAlias : Action::kKernel);
  }
}

TEST(EpiloguesTest, AProductIsMadeTransposedUnlessItHasAnotherUser) {
  for (const bool is_shared : {false, true}) {
    const Merged merged(
        {{F32({8, 4})}, {F32({4, 6})}}, [&](const Tensors& x) -> Tensors {
          const Tensor product = MatMul(x[0], x[1]);
          return {Transpose(product, {1, 0}), is_shared ? product : x[0]};
        });
    EXPECT_EQ(merged[0].outputs[0].dims(),
              is_shared ? Dims({8, 6}) : Dims({6, 8}));
    EXPECT_EQ(merged[1].action, is_shared ? Action::kKernel : Action::kAlias);
  }
}

}  // namespace
}  // namespace sluice::compiler
