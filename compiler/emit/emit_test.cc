#include "sluice/compiler/emit/emit.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/control.h"
#include "sluice/compiler/ir/testing.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/pipeline.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::compiler {
namespace {

using ::testing::ElementsAre;
using enum MemoryKind;

ProgramProto Compile(Computation computation,
                     const CompileOptions& options = {.verify = true}) {
  RunPasses(computation, options);
  return Emit(computation, options).program.ToProto();
}

std::vector<ThunkProto::KindCase> KindsOf(const auto& thunks) {
  std::vector<ThunkProto::KindCase> kinds;
  for (const ThunkProto& thunk : thunks) kinds.push_back(thunk.kind_case());
  return kinds;
}

ProgramProto UpdateARow(bool donatable) {
  return Compile(MakeComputation(
      {{kMatrix, kDevice, donatable}, {F32({1, 64})}, {S32({})}},
      [](const Tensors& x) -> Tensors {
        return {DynamicUpdateSlice(x[0], x[1], {x[2], x[2]})};
      }));
}

TEST(EmitTest, OnlyAnArrayThatIsNotDonatableIsCopiedForAnUpdate) {
  EXPECT_THAT(KindsOf(UpdateARow(true).thunks()),
              ElementsAre(ThunkProto::kLaunch));
  EXPECT_THAT(KindsOf(UpdateARow(false).thunks()),
              ElementsAre(ThunkProto::kCopy, ThunkProto::kLaunch));
}

TEST(EmitTest, ALoopComputesItsNextStateInPlace) {
  const ProgramProto program =
      Compile(MakeComputation({{kMatrix, kDevice, true}}, [](const Tensors& x) {
        return Repeat(3, x, [](Tensor, const Tensors& state) -> Tensors {
          return {state[0] + state[0]};
        });
      }));
  ASSERT_THAT(KindsOf(program.thunks()),
              ElementsAre(ThunkProto::kMemset, ThunkProto::kLoop));
  EXPECT_THAT(KindsOf(program.thunks(1).loop().body()),
              ElementsAre(ThunkProto::kLaunch, ThunkProto::kLaunch));
}

TEST(EmitTest, ALoopThatSwapsItsStatePutsBothAside) {
  const ProgramProto program = Compile(MakeComputation(
      {{kMatrix, kDevice, true}, {kMatrix, kDevice, true}},
      [](const Tensors& x) {
        return Repeat(3, x, [](Tensor, const Tensors& state) -> Tensors {
          return {state[1], state[0]};
        });
      }));
  EXPECT_THAT(
      KindsOf(program.thunks().rbegin()->loop().body()),
      ElementsAre(ThunkProto::kLaunch, ThunkProto::kCopy, ThunkProto::kCopy,
                  ThunkProto::kCopy, ThunkProto::kCopy));
}

TEST(EmitTest, AProgramForTheHostCarriesNoCuda) {
  const auto has_cuda = [](CompileOptions::Target target) {
    const ProgramProto program =
        Compile(MakeComputation(
                    {{kMatrix}},
                    [](const Tensors& x) -> Tensors { return {x[0] + x[0]}; }),
                {.target = target});
    return program.SerializeAsString().find("__global__") != std::string::npos;
  };
  EXPECT_TRUE(has_cuda(CompileOptions::Target::kAnyBackend));
  EXPECT_FALSE(has_cuda(CompileOptions::Target::kHost));
}

}  // namespace
}  // namespace sluice::compiler
