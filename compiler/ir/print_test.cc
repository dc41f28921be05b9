#include "sluice/compiler/ir/print.h"

#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using ::testing::HasSubstr;
using enum MemoryKind;

TEST(PrintTest, ShowsPortsNodesAndInstructions) {
  Computation computation = MakeComputation(
      {{F32({4}), kDevice, /*donatable=*/true}},
      [](const Tensors& x) -> Tensors {
        return {Transfer(Named("twice", x[0] + x[0]), kPinnedHost)};
      },
      {kPinnedHost});
  Node* sum = computation.graph->nodes[1].get();
  Node* copy = computation.graph->nodes[2].get();
  computation.instructions = {
      {Action::kKernel, sum, {sum->operands[0]}, {{sum}}, {sum}, true, 11},
      {Action::kThunk, copy, {{sum}}, {{copy}}}};
  EXPECT_EQ(Print(computation), R"(computation test
parameter arg0: f32[4] donatable
result result0: f32[4]@pinned_host
graph {
  %0 = parameter[operand=0]() : f32[4]
  %1 = map[Add](%0, %0) : f32[4]  // twice
  %2 = transfer(%1) : f32[4]@pinned_host
  return %2
}
instructions {
  kernel map(%0) -> (%1) computes(%1) cost=11 in_place
  thunk transfer(%1) -> (%2)
}
)");
}

TEST(PrintTest, NestsRegionsAndNumbersSeveralResults) {
  const std::string text =
      Print(MakeComputation({{F32({2, 2})}}, [](const Tensors& x) {
        return Repeat(3, x, [](Tensor, const Tensors& state) -> Tensors {
          return {Transpose(state[0], {1, 0})};
        });
      }));
  EXPECT_THAT(text,
              HasSubstr("  %2 = while[trip_count=3](%0, %1) : f32[2,2], s32[]\n"
                        "    region {\n"
                        "      %3 = parameter[operand=0]() : f32[2,2]\n"));
  EXPECT_THAT(text,
              HasSubstr("view[axes={1,0} strides={1,1} starts={0,0}](%3)"));
  EXPECT_THAT(text, HasSubstr("  return %2.0\n"));
}

TEST(PrintTest, ShortensLongConstants) {
  const std::string text =
      Print(MakeComputation({{U8({100})}}, [](const Tensors& x) -> Tensors {
        return {x[0].builder().Constant(U8({100}), "a" + std::string(99, 0))};
      }));
  EXPECT_THAT(text, HasSubstr("[bytes=61" + std::string(62, '0') + "...]"));
}

TEST(PrintTest, MarksAValueThatIsNotDefinedYet) {
  Computation computation = MakeComputation(
      {{F32({4})}}, [](const Tensors& x) -> Tensors { return {x[0] + x[0]}; });
  std::swap(computation.graph->nodes[0], computation.graph->nodes[1]);
  EXPECT_THAT(Print(computation), HasSubstr("%0 = map[Add](%?, %?)"));
}

}  // namespace
}  // namespace sluice::compiler
