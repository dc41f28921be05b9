#include "sluice/compiler/ir/verify.h"

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/testing.h"

namespace sluice::compiler {
namespace {

using ::absl_testing::IsOk;
using ::absl_testing::StatusIs;
using ::testing::HasSubstr;
using enum MemoryKind;

// Each test breaks one thing in a valid computation.
class VerifyTest : public ::testing::Test {
 protected:
  VerifyTest() {
    computation_.is_placed = true;
    const Tensor x = sum_->operands[0];
    computation_.instructions = {{Action::kKernel, sum_, {x}, {{sum_}}, {sum_}},
                                 {Action::kStart, first_, {{sum_}}, {{first_}}},
                                 {Action::kDone, first_, {{sum_}}, {{first_}}},
                                 {Action::kStart, second_, {x}, {{second_}}},
                                 {Action::kDone, second_, {x}, {{second_}}}};
    EXPECT_THAT(Verify(computation_), IsOk());
  }

  Instructions& instructions() { return *computation_.instructions; }

  void ExpectFault(const std::string& message) {
    EXPECT_THAT(Verify(computation_),
                StatusIs(absl::StatusCode::kInternal, HasSubstr(message)));
  }

  Computation computation_ =
      MakeComputation({{F32({4})}}, [](const Tensors& x) -> Tensors {
        const Tensor sum = Named("sum", x[0] + x[0]);
        return {sum, CallHost(sum, true), CallHost(x[0], true)};
      });
  Node* sum_ = computation_.graph->results[0].node;
  Node* first_ = computation_.graph->results[1].node;
  Node* second_ = computation_.graph->results[2].node;
};

TEST_F(VerifyTest, FindsAUseBeforeItsDefinition) {
  std::swap(computation_.graph->nodes[0], computation_.graph->nodes[1]);
  ExpectFault("a map node of sum uses a value that is not defined");
}

TEST_F(VerifyTest, FindsAMissingOperand) {
  sum_->operands.pop_back();
  ExpectFault("wrong number of operands");
}

TEST_F(VerifyTest, FindsAWrongShape) {
  sum_->shapes = {F32({5})};
  ExpectFault("shapes that do not go together");
}

TEST_F(VerifyTest, FindsArithmeticInHostMemoryOnlyOncePlaced) {
  sum_->memory = {kPinnedHost};
  ExpectFault("computes outside device memory");
  computation_.is_placed = false;
  EXPECT_THAT(Verify(computation_), IsOk());
}

TEST_F(VerifyTest, FindsAResultInTheWrongMemory) {
  first_->memory = {kPinnedHost};
  ExpectFault("result1 is in the wrong kind of memory");
}

TEST_F(VerifyTest, FindsAReadThatComesTooEarly) {
  std::swap(instructions()[0], instructions()[1]);
  ExpectFault("reads a value that is not in memory yet");
}

TEST_F(VerifyTest, FindsAReadOfAValueInFlight) {
  instructions()[3].inputs = {{first_}};
  EXPECT_THAT(Verify(computation_), IsOk());
  std::swap(instructions()[2], instructions()[3]);
  ExpectFault("reads a value that is not in memory yet");
}

TEST_F(VerifyTest, FindsAKernelThatLacksAnInput) {
  instructions()[0].inputs.clear();
  ExpectFault("neither computes nor reads");
}

TEST_F(VerifyTest, FindsAStartWithoutADone) {
  instructions().pop_back();
  ExpectFault("a Start has no Done");
}

TEST_F(VerifyTest, FindsADoneBeforeItsStart) {
  std::swap(instructions()[1], instructions()[2]);
  ExpectFault("has a Done before its Start");
}

TEST_F(VerifyTest, FindsEffectsOutOfOrder) {
  std::swap(instructions()[1], instructions()[3]);
  ExpectFault("has its effect out of order");
}

TEST_F(VerifyTest, FindsAResultThatIsNeverStored) {
  computation_ = MakeComputation(
      {{F32({4})}}, [](const Tensors& x) -> Tensors { return {x[0] + x[0]}; });
  computation_.instructions.emplace();
  ExpectFault("no instruction stores a result");
}

TEST_F(VerifyTest, FindsALoopWhoseBodyReturnsAnotherShape) {
  computation_ = MakeComputation({{F32({4})}}, [](const Tensors& x) {
    return Repeat(3, x, [](Tensor, const Tensors& state) { return state; });
  });
  Tensors& next = computation_.graph->results[0].node->regions[0]->results;
  std::swap(next[0], next[1]);
  ExpectFault("has a region that returns the wrong shapes");
}

}  // namespace
}  // namespace sluice::compiler
