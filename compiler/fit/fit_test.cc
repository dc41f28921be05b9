#include "sluice/compiler/fit/fit.h"

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/fit/profile.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/reductions.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/verify.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/memory/assign.h"
#include "sluice/compiler/memory/model.h"

namespace sluice::compiler {
namespace {

constexpr int64_t kLayers = 12;
constexpr double kLayerBytes = 64 * 64 * 4;
const Shape kStack = F32({kLayers, 64, 64});

// Goes through a stack of weights and back, and then scales the stack by a sum
// of what it found, as clipping does.
Tensors TrainingStep(const Tensors& inputs) {
  const Tensor stack = inputs[0];
  const auto starts = [](Tensor i) -> Tensors {
    return {i, ScalarLike(i, 0), ScalarLike(i, 0)};
  };
  const auto row = [&](Tensor x, Tensor i) {
    return Reshape(DynamicSlice(x, starts(i), {1, 64, 64}), {64, 64});
  };
  const auto with_row = [&](Tensor x, Tensor i, Tensor value) {
    return DynamicUpdateSlice(x, Reshape(value, {1, 64, 64}), starts(i));
  };
  const Tensor zeros = stack.builder().Zeros(kStack);
  const Tensors forward =
      Repeat(kLayers, {inputs[1], zeros},
             [&](Tensor i, const Tensors& state) -> Tensors {
               return {Map(Function::kTanh, {MatMul(state[0], row(stack, i))}),
                       with_row(state[1], i, state[0])};
             });
  const Tensors backward = Repeat(
      kLayers, {forward[0], zeros},
      [&](Tensor pass, const Tensors& state) -> Tensors {
        const Tensor i = ScalarLike(pass, kLayers - 1) - pass;
        return {MatMul(state[0], row(stack, i)),
                with_row(state[1], i, MatMul(row(forward[1], i), state[0]))};
      });
  const Tensor gradient = backward[1];
  const Tensor norm = Reduce(Function::kAdd, gradient * gradient, {0, 1, 2});
  return {stack - gradient / norm, norm};
}

Computation Fitted(double budget, const char* machine = "h100") {
  Computation computation = MakeComputation(
      {{kStack, MemoryKind::kDevice, true}, {kMatrix}}, TrainingStep);
  Fit(computation,
      {.fit = FitOptions{static_cast<size_t>(budget), machine, {{0, 0}}},
       .verify = true});
  return computation;
}

TEST(FitTest, EveryBudgetIsKeptOrRefused) {
  for (const char* machine : {"cpu", "h100"}) {
    EXPECT_THROW(Fitted(3 * kLayerBytes - 1, machine), Refusal);
    for (const double layers : {3.25, 5., 9., 16., 24., 48.}) {
      const Computation computation = Fitted(layers * kLayerBytes, machine);
      EXPECT_THAT(Verify(computation), absl_testing::IsOk());
      EXPECT_LE(MemoryModel(AssignBuffers(computation))
                    .PeakBytes(MemoryKind::kDevice),
                layers * kLayerBytes);
      EXPECT_EQ(computation.results[0].memory_kind,
                computation.parameters[0].memory_kind);
    }
  }
}

TEST(FitTest, AStackOnTheHostIsUpdatedInItsOwnMemory) {
  const Computation computation = Fitted(6 * kLayerBytes);
  ASSERT_EQ(computation.parameters[0].memory_kind, MemoryKind::kPinnedHost);
  const BufferAssignment assignment = AssignBuffers(computation);
  EXPECT_EQ(assignment.results[0].buffer, 0);
  EXPECT_EQ(
      std::ranges::count(assignment.operations, BufferOperation::Kind::kCopy,
                         &BufferOperation::kind),
      0);
}

// The second half is made from the first, after the first's successor.
TEST(JoinTest, APartWaitsAsideWhileTheBytesUnderItAreNeeded) {
  Computation computation =
      MakeComputation({{F32({8}), MemoryKind::kDevice, true}},
                      [](const Tensors& x) { return x; });
  Graph& graph = *computation.graph;
  Instructions& instructions = computation.instructions.emplace();
  const auto add = [&](Action action, const Op& op, const Tensors& inputs,
                       int64_t size) {
    Node* node = graph.Append({.op = op,
                               .operands = inputs,
                               .shapes = {F32({size})},
                               .memory = {MemoryKind::kDevice}});
    instructions.push_back(
        {action, node, inputs, {{node}}, {}, /*in_place=*/true});
    return Tensor{node};
  };
  const Tensor whole = graph.parameters[0];
  const Tensor half = add(Action::kAlias, ViewOp{{{0}, {1}, {0}}}, {whole}, 4);
  const Tensor first =
      add(Action::kKernel, MapOp{Function::kNegate}, {half}, 4);
  const Tensor second = add(Action::kKernel, MapOp{Function::kAbs}, {half}, 4);
  graph.results = {
      add(Action::kAlias, JoinOp{true}, {whole, first, second}, 8)};

  const BufferOperations operations = AssignBuffers(computation).operations;
  EXPECT_NE(operations[1].outputs[0].buffer, 0);
  EXPECT_EQ(operations[2].outputs[0].buffer, 0);
  EXPECT_EQ(operations[2].outputs[0].offset, 16);
  ASSERT_EQ(operations[3].kind, BufferOperation::Kind::kCopy);
  EXPECT_EQ(operations[3].inputs[0].buffer, operations[1].outputs[0].buffer);
  EXPECT_EQ(operations[3].outputs[0].buffer, 0);
}

TEST(MemoryProfileTest, AgreesWithAPlainList) {
  std::minstd_rand random;
  for (const int steps : {1, 2, 7, 64, 65}) {
    MemoryProfile profile(steps);
    std::vector<double> plain(steps);
    const auto any_span = [&] {
      const auto begin = static_cast<int>(random() % steps);
      return Span{begin,
                  begin + 1 + static_cast<int>(random() % (steps - begin))};
    };
    for (int i = 0; i < 200; ++i) {
      const Span changed = any_span();
      const double bytes = static_cast<double>(random() % 100) - 40;
      profile.Add(changed, bytes);
      for (int j = changed.begin; j < changed.end; ++j) plain[j] += bytes;
      const Span asked = any_span();
      ASSERT_EQ(profile.Peak(asked),
                *std::max_element(plain.begin() + asked.begin,
                                  plain.begin() + asked.end));
    }
  }
}

}  // namespace
}  // namespace sluice::compiler
