#include "sluice/compiler/passes/blocks.h"

#include <cstdint>
#include <vector>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/place.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// The trip counts of the loops that the pass makes of a function of one matrix.
std::vector<int64_t> BlockCounts(int64_t rows, Builder::Body body,
                                 const CompileOptions& options = {}) {
  Computation computation = MakeComputation({{F32({rows, 64})}}, body);
  Place(computation, options);
  WorkInBlocks(computation, options);
  EXPECT_THAT(Verify(computation), IsOk());
  std::vector<int64_t> counts;
  for (const auto& node : computation.graph->nodes) {
    if (node->Is<WhileOp>()) counts.push_back(*node->As<WhileOp>().trip_count);
  }
  return counts;
}

// They share a mask, as the layers of a model do.
Tensor Scores(Tensor x) {
  const Tensor scores = MatMul(x, Transpose(x, {1, 0}));
  return Map(Function::kExp, {scores + Iota(x.builder(), scores.shape(), 0)});
}

Tensors Attend(const Tensors& x) { return {MatMul(Scores(x[0]), x[0])}; }

TEST(BlocksTest, OnlyAHugeValueIsCut) {
  EXPECT_THAT(BlockCounts(4096, Attend), IsEmpty());
  EXPECT_THAT(BlockCounts(8192, Attend), ElementsAre(8));
}

TEST(BlocksTest, ASmallBudgetMakesSmallBlocks) {
  EXPECT_THAT(BlockCounts(4096, Attend, {.memory_budget = 64 << 20}),
              ElementsAre(16));
}

TEST(BlocksTest, EachLayerHasALoopOfItsOwn) {
  EXPECT_THAT(
      BlockCounts(8192, [](const Tensors& x) { return Attend(Attend(x)); }),
      ElementsAre(8, 8));
}

TEST(BlocksTest, AValueThatIsReturnedIsNotCut) {
  const auto body = [](const Tensors& x) -> Tensors {
    return {Attend(x)[0], Scores(x[0])};
  };
  EXPECT_THAT(BlockCounts(8192, body), IsEmpty());
}

TEST(BlocksTest, AValueThatABackwardPassKeepsIsNotCut) {
  const auto body = [](const Tensors& x) -> Tensors {
    return {MatMul(Transpose(Scores(x[0]), {1, 0}), Attend(x)[0])};
  };
  EXPECT_THAT(BlockCounts(8192, body), IsEmpty());
}

TEST(BlocksTest, NoSumIsSplit) {
  const auto body = [](const Tensors& x) -> Tensors {
    return {Reduce(Function::kAdd, Scores(x[0]), {0}),
            Reduce(Function::kAdd, Scores(x[0]), {1})};
  };
  EXPECT_THAT(BlockCounts(8192, body), IsEmpty());
}

TEST(BlocksTest, EffectsKeepTheirOrder) {
  const auto body = [](bool has_side_effects) {
    return [=](const Tensors& x) -> Tensors {
      const Tensor sums = Reduce(Function::kAdd, Scores(x[0]), {1});
      return {CallHost(sums, has_side_effects),
              CallHost(x[0], has_side_effects), Attend(x)[0]};
    };
  };
  EXPECT_THAT(BlockCounts(8192, body(false)), ElementsAre(8));
  EXPECT_THAT(BlockCounts(8192, body(true)), IsEmpty());
}

}  // namespace
}  // namespace sluice::compiler
