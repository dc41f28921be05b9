#include "sluice/compiler/passes/place.h"

#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using enum MemoryKind;

using Kinds = std::vector<std::string>;

// The kinds of a graph's nodes, other than parameters and constants.
Kinds KindsIn(const Graph& graph) {
  Kinds kinds;
  for (const auto& node : graph.nodes) {
    if (!node->Is<ParameterOp, ConstantOp>())
      kinds.emplace_back(node->kind_name());
  }
  return kinds;
}

Computation Placed(Computation computation) {
  Place(computation, {});
  EXPECT_TRUE(computation.is_placed);
  EXPECT_THAT(Verify(computation), IsOk());
  return computation;
}

TEST(PlaceTest, AddsNoCopyOnTheDevice) {
  const Computation placed =
      Placed(MakeComputation({{F32({4})}}, [](const Tensors& x) -> Tensors {
        return {Transfer(x[0] + x[0], kDevice)};
      }));
  EXPECT_THAT(KindsIn(*placed.graph), ElementsAre("map"));
}

TEST(PlaceTest, UploadsOnceForAllUsersAndDownloadsTheResult) {
  const Computation placed = Placed(MakeComputation(
      {{F32({4}), kPinnedHost}},
      [](const Tensors& x) -> Tensors { return {(x[0] + x[0]) * x[0]}; },
      {kPinnedHost}));
  EXPECT_THAT(KindsIn(*placed.graph),
              ElementsAre("transfer", "map", "map", "transfer"));
}

TEST(PlaceTest, AReshapeLeavesItsArrayOnTheHost) {
  const Computation placed = Placed(MakeComputation(
      {{F32({4}), kPinnedHost}},
      [](const Tensors& x) -> Tensors { return {Reshape(x[0], {2, 2})}; },
      {kPinnedHost}));
  EXPECT_THAT(KindsIn(*placed.graph), ElementsAre("reshape"));
}

TEST(PlaceTest, AValueBetweenTwoHostCallsStaysOnTheHost) {
  const Computation placed =
      Placed(MakeComputation({{F32({4})}}, [](const Tensors& x) -> Tensors {
        return {CallHost(CallHost(x[0]))};
      }));
  EXPECT_THAT(KindsIn(*placed.graph), ElementsAre("host_call", "host_call"));
  EXPECT_EQ(placed.graph->results[0].node->operands[0].memory(), kPinnedHost);
}

TEST(PlaceTest, ALoopMovesOnlyWindowsOfAPinnedArray) {
  const Computation placed = Placed(MakeComputation(
      {{F32({64}), kPinnedHost}},
      [](const Tensors& x) {
        return Repeat(8, x, [](Tensor i, const Tensors& state) -> Tensors {
          const Tensor window = DynamicSlice(state[0], {i}, {8});
          return {DynamicUpdateSlice(state[0], window + window, {i})};
        });
      },
      {kPinnedHost}));
  EXPECT_THAT(KindsIn(*placed.graph), ElementsAre("while"));
  EXPECT_THAT(KindsIn(*placed.graph->results[0].node->regions[0]),
              ElementsAre("read_window", "map", "write_window", "map"));
}

}  // namespace
}  // namespace sluice::compiler
