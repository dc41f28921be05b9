#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "sluice/kernels/builtin/elementwise.h"
#include "sluice/kernels/simple_kernel.h"

extern "C" const char kRoundingSample[];
extern "C" const size_t kRoundingSample_size;

namespace sluice::kernels {
namespace {

using internal::VectorLevel;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Every level that this processor can run.
std::vector<VectorLevel> Levels() {
  std::vector<VectorLevel> levels;
  for (int i = 0; i <= static_cast<int>(internal::BestVectorLevel()); ++i) {
    levels.push_back(static_cast<VectorLevel>(i));
  }
  return levels;
}

template <typename Body>
std::vector<float> Apply(VectorLevel level, std::vector<float> values) {
  const KernelArgs args{.count = static_cast<int64_t>(values.size()),
                        .operands = {values.data(), values.data()}};
  internal::HostKernelAt<Body>(level)(args, 0, args.count);
  return values;
}

template <typename Body>
double WorstUlps(VectorLevel level, double (*exact)(double), float largest) {
  std::vector<float> inputs;
  for (int i = 0; i < 200'000; ++i) {
    inputs.push_back(largest * std::pow(0.9999f, static_cast<float>(i)));
    inputs.push_back(-inputs.back());
  }
  const std::vector<float> outputs = Apply<Body>(level, inputs);
  double worst = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double expected = exact(inputs[i]);
    const float size = std::fabs(static_cast<float>(expected));
    const double ulps = std::fabs(outputs[i] - expected) /
                        (std::nextafter(size, kInfinity) - size);
    if (!(ulps <= worst)) worst = std::isnan(ulps) ? kInfinity : ulps;
  }
  return worst;
}

class VectorLevelTest : public testing::TestWithParam<VectorLevel> {};

TEST_P(VectorLevelTest, ExpAndTanhAreWithinThreeUlps) {
  EXPECT_LE(WorstUlps<ExpBody>(GetParam(), std::exp, 88.7f), 3);
  EXPECT_LE(WorstUlps<TanhBody>(GetParam(), std::tanh, 30), 3);
}

TEST_P(VectorLevelTest, ExpAndTanhKeepSpecialValues) {
  const std::vector<float> inputs = {-kInfinity, -200, -0.0f, 100, kInfinity};
  EXPECT_EQ(Apply<ExpBody>(GetParam(), inputs),
            (std::vector<float>{0, 0, 1, kInfinity, kInfinity}));
  const std::vector<float> tanh = Apply<TanhBody>(GetParam(), inputs);
  EXPECT_EQ(tanh, (std::vector<float>{-1, -1, 0, 1, 1}));
  EXPECT_TRUE(std::signbit(tanh[2]));
  EXPECT_TRUE(std::isnan(Apply<ExpBody>(GetParam(), {NAN})[0]));
  EXPECT_TRUE(std::isnan(Apply<TanhBody>(GetParam(), {NAN})[0]));
}

TEST_P(VectorLevelTest, RunsExactlyTheGivenIndices) {
  std::vector<uint32_t> values(100, 0x80000001);
  const KernelArgs args{
      .count = 100, .operands = {values.data(), values.data(), values.data()}};
  internal::HostKernelAt<AddBody<uint32_t>>(GetParam())(args, 3, 70);
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(values[i], i >= 3 && i < 70 ? 2 : 0x80000001) << i;
  }
}

struct SquareLessOne {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    const float x = args.operand<float>(0)[i];
    args.operand<float>(1)[i] = x * x - 1;
  }
};

TEST_P(VectorLevelTest, NoMultiplyIsFusedWithAnAdd) {
  EXPECT_EQ(Apply<SquareLessOne>(GetParam(), {1 + 0x1p-20f})[0], 0x1p-19f);
}

// The driver may not fuse instructions that name their rounding.
TEST(NvccTest, NoMultiplyIsFusedWithAnAdd) {
  const std::string_view image(kRoundingSample, kRoundingSample_size);
  EXPECT_NE(image.find("mul.rn.f32"), image.npos);
  EXPECT_NE(image.find("sub.rn.f32"), image.npos);
}

INSTANTIATE_TEST_SUITE_P(All, VectorLevelTest, testing::ValuesIn(Levels()));

}  // namespace
}  // namespace sluice::kernels
