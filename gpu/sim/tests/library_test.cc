// The simulator's stand-ins for NVIDIA's libraries.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/driver/libraries.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/tests/test_rig.h"
#include "sluice/runtime/element_type.h"
#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class GemmTest : public testing::Test {
 protected:
  template <typename T>
  T* Put(const std::vector<T>& values) {
    int32_t* data = rig_.Allocate(rig_.compute);
    rig_.cu.memcpy_htod_async(Address(data), values.data(),
                              values.size() * sizeof(T), rig_.compute);
    rig_.Finish(rig_.compute);
    return reinterpret_cast<T*>(data);
  }

  template <typename T>
  std::vector<T> Get(const T* data, size_t count) {
    std::vector<T> values(count);
    rig_.cu.memcpy_dtoh_async(values.data(), Address(data), count * sizeof(T),
                              rig_.compute);
    rig_.Finish(rig_.compute);
    return values;
  }

  absl::Status Run(const internal::GemmConfig& config, const void* a,
                   const void* b, void* c) {
    return libraries_->PrepareGemm(config, 16, rig_.compute)
        .value()
        ->Enqueue(rig_.compute,
                  {const_cast<void*>(a), const_cast<void*>(b), c, nullptr});
  }

  Rig rig_;
  const std::unique_ptr<gpu::Libraries> libraries_ =
      rig_.cu.make_libraries(nullptr);
};

TEST_F(GemmTest, ComputesAsOneCountedCall) {
  auto* c = reinterpret_cast<float*>(rig_.Allocate(rig_.compute));
  ASSERT_TRUE(Run({.m = 1, .n = 2, .k = 3}, Put<float>({1, 2, 3}),
                  Put<float>({1, 2, 3, 4, 5, 6}), c)
                  .ok());
  EXPECT_THAT(Get(c, 2), ElementsAre(22, 28));
  EXPECT_EQ(rig_.sim->call_count("cublasLtMatmul"), 1);
}

TEST_F(GemmTest, TransposesScalesAndAdds) {
  auto* c = Put<double>({1, 1, 1, 1});
  ASSERT_TRUE(Run({ElementType::kF64, 2, 2, 3, true, true, 2, 10},
                  Put<double>({1, 4, 2, 5, 3, 6}),
                  Put<double>({1, 3, 5, 2, 4, 6}), c)
                  .ok());
  EXPECT_THAT(Get(c, 4), ElementsAre(54, 66, 108, 138));
}

TEST_F(GemmTest, ReadsItsResultUnlessBetaIsZero) {
  const float* a = Put<float>({1});
  EXPECT_THAT(Run({.m = 1, .n = 1, .k = 1, .beta = 1}, a, a,
                  rig_.Allocate(rig_.compute))
                  .message(),
              StartsWith("unwritten_read: cublasLtMatmul"));
}

TEST_F(GemmTest, RefusesAResultOverAnOperand) {
  auto* a = Put<float>({1});
  EXPECT_THAT(Run({.m = 1, .n = 1, .k = 1}, a, a, a).message(),
              HasSubstr("over an operand"));
}

TEST_F(GemmTest, RefusesAFalseAlignment) {
  const float* a = Put<float>({1, 2});
  EXPECT_THAT(
      Run({.m = 1, .n = 1, .k = 1}, a + 1, a, Put<float>({0})).message(),
      HasSubstr("not aligned to 16"));
}

TEST_F(GemmTest, TakesInjectedFaultsAndRefusesBadConfigs) {
  const float* a = Put<float>({1});
  rig_.sim->InjectFault("cublasLtMatmul", Fault::kOutOfMemory);
  EXPECT_TRUE(absl::IsResourceExhausted(
      Run({.m = 1, .n = 1, .k = 1}, a, a, Put<float>({0}))));
  EXPECT_FALSE(
      libraries_->PrepareGemm({.m = 1, .n = 0, .k = 1}, 4, rig_.compute).ok());
}

class ArrayOpTest : public GemmTest {
 protected:
  static constexpr internal::ArrayOpConfig kSum = {
      .kind = internal::ArrayOpConfig::Kind::kReduce, .rows = 1, .length = 3};

  absl::Status Sum(CUstream stream, void* output, void* scratch) {
    return libraries_->PrepareArrayOp(kSum, rig_.compute)
        .value()
        ->Enqueue(stream, {input_, output, scratch, nullptr, nullptr});
  }

  float* const input_ = Put<float>({1, 2, 4});
  float* const output_ = Put<float>({0});
  void* const scratch_ = rig_.Allocate(rig_.compute, kSum.scratch_bytes());
};

TEST_F(ArrayOpTest, ComputesAsOneCountedCallOnTheStreamItIsGiven) {
  rig_.Wait(rig_.upload, rig_.compute);
  ASSERT_TRUE(Sum(rig_.upload, output_, scratch_).ok());
  EXPECT_EQ(rig_.sim->call_count("cub::DeviceReduce"), 1);
  rig_.Wait(rig_.compute, rig_.upload);
  EXPECT_THAT(Get(output_, 1), ElementsAre(7));
  EXPECT_EQ(rig_.Report(), "");
}

TEST_F(ArrayOpTest, TwoStreamsThatShareScratchRace) {
  float* other = Put<float>({0});
  ASSERT_TRUE(Sum(rig_.compute, output_, scratch_).ok());
  EXPECT_THAT(Sum(rig_.upload, other, scratch_).message(),
              StartsWith("race: "));
}

TEST_F(ArrayOpTest, UsesAllTheScratchThatTheFormatPromises) {
  EXPECT_THAT(Sum(rig_.compute, output_, rig_.Allocate(rig_.compute)).message(),
              StartsWith("out_of_range: cub::DeviceReduce"));
}

// The copy writes one element of the solution, and the kernel then updates it.
TEST_F(ArrayOpTest, TheStepsOfARoutineMustWriteAllOfItsOutputBetweenThem) {
  const auto solve = [&](int64_t output_bytes) {
    const internal::RoutineConfig config = {
        "solve",
        internal::TriangularSolveConfig{.batch = 1, .rows = 1, .columns = 1},
        {4, 4, output_bytes, 0},
        2};
    return libraries_->PrepareRoutine(config, rig_.compute)
        .value()
        ->Enqueue(rig_.compute, {input_ + 1, input_ + 2, scratch_, nullptr});
  };
  ASSERT_TRUE(solve(4).ok());
  EXPECT_THAT(Get(static_cast<float*>(scratch_), 1), ElementsAre(2));
  EXPECT_EQ(rig_.Report(), "");
  solve(8).IgnoreError();
  rig_.cu.stream_synchronize(rig_.compute);
  EXPECT_THAT(rig_.Report(), HasSubstr("does not write bytes [4, 8)"));
}

}  // namespace
}  // namespace sluice::sim
