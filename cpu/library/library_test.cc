// The paths that only large operands take, and the conversions of halves. The
// conformance suite covers the rest.

#include "sluice/cpu/library/library.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "sluice/cpu/library/matrix_vector.h"
#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/ops/number_codecs.h"

namespace sluice::cpu {
namespace {

using internal::ArrayOpConfig;
using internal::Bf16Codec;
using internal::F16Codec;
using internal::GemmConfig;
using Kind = ArrayOpConfig::Kind;
using Format = internal::NumberFormat::Kind;

// Checks each finite value, and the floats around each midpoint.
template <typename Codec>
void CheckCodec(int digits, int bias) {
  const int infinity = 0x7fff >> digits << digits;
  const auto value = [&](int bits) {
    const int exponent = bits >> digits;
    const int fraction = bits & ((1 << digits) - 1);
    return std::ldexp(fraction + (exponent > 0 ? 1 << digits : 0),
                      std::max(exponent, 1) - bias - digits);
  };
  for (int bits = 0; bits < infinity; ++bits) {
    const auto x = static_cast<float>(value(bits));
    const auto middle = static_cast<float>((value(bits) + value(bits + 1)) / 2);
    ASSERT_EQ(Codec::Widen(bits), x);
    ASSERT_EQ(std::bit_cast<uint32_t>(Codec::Widen(bits | 0x8000)),
              std::bit_cast<uint32_t>(-x));
    ASSERT_EQ(Codec::Narrow(-x), bits | 0x8000);
    ASSERT_EQ(Codec::Narrow(std::nextafter(middle, 0.0f)), bits);
    ASSERT_EQ(Codec::Narrow(middle), bits + bits % 2);
    ASSERT_EQ(Codec::Narrow(std::nextafter(middle, INFINITY)), bits + 1);
  }
  EXPECT_EQ(Codec::Widen(infinity), INFINITY);
  EXPECT_EQ(Codec::Narrow(INFINITY), infinity);
  EXPECT_EQ(Codec::Narrow(3.4e38f), infinity);
  EXPECT_TRUE(std::isnan(Codec::Widen(infinity + 1)));
  EXPECT_GT(Codec::Narrow(std::bit_cast<float>(0x7f800001)), infinity);
}

TEST(Codecs, F16IsExactAndRoundsToEven) { CheckCodec<F16Codec>(10, 15); }
TEST(Codecs, Bf16IsExactAndRoundsToEven) { CheckCodec<Bf16Codec>(7, 127); }

class Threaded : public testing::Test {
 protected:
  template <typename T>
  std::vector<T> Draw(int64_t count, uint64_t mask) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(random_() & mask);
    return values;
  }

  // The scratch is exactly as large as promised, and misaligned.
  template <typename T>
  std::vector<T> Apply(const ArrayOpConfig& config, const std::vector<T>& input,
                       internal::ThreadPool* pool,
                       const void* second_input = nullptr,
                       void* second_output = nullptr) {
    std::vector<T> output(config.output_count());
    std::vector<char> scratch(config.scratch_bytes() + 1);
    ArrayOp(
        config,
        {input.data(), output.data(), &scratch[1], second_input, second_output},
        pool);
    return output;
  }

  template <typename T>
  void CheckSort(int64_t rows, int64_t length, uint64_t mask) {
    const std::vector<T> keys = Draw<T>(rows * length, mask);
    std::vector<uint32_t> positions(keys.size()), moved(keys.size());
    std::iota(positions.begin(), positions.end(), 0);
    const std::vector<T> sorted =
        Apply({.format = {Format::kSigned, sizeof(T)},
               .rows = rows,
               .length = length,
               .value_width = 4},
              keys, &pool_, positions.data(), moved.data());
    for (int64_t row = 0; row < rows; ++row) {
      uint32_t* first = &positions[row * length];
      std::stable_sort(first, first + length, [&](uint32_t i, uint32_t j) {
        return keys[i] < keys[j];
      });
    }
    ASSERT_TRUE(moved == positions);
    for (size_t i = 0; i < keys.size(); ++i) {
      ASSERT_EQ(sorted[i], keys[moved[i]]);
    }
  }

  internal::ThreadPool pool_{"test", 3};
  std::mt19937_64 random_;
};

TEST_F(Threaded, SortsAreStableAcrossPartsAndSkippedBytes) {
  CheckSort<int32_t>(1, 100'003, 0x8f00000f);
  CheckSort<int64_t>(2, 70'001, 0xc0000f00000000f0);
  CheckSort<int8_t>(999, 101, 0xff);
}

TEST_F(Threaded, ASortThatIsOnlyForAGpuGivesZeros) {
  const ArrayOpConfig config = {.format = {Format::kUnsigned, 2},
                                .rows = 1,
                                .length = 3,
                                .only_for_gpu = true,
                                .value_width = 4};
  const std::vector<uint16_t> keys = {3, 1, 2};
  const std::vector<uint32_t> values = {4, 5, 6};
  std::vector<uint16_t> sorted_keys = keys;
  std::vector<uint32_t> sorted_values = values;
  Sort(config,
       {keys.data(), sorted_keys.data(), nullptr, values.data(),
        sorted_values.data()},
       &pool_);
  EXPECT_EQ(sorted_keys, std::vector<uint16_t>(3));
  EXPECT_EQ(sorted_values, std::vector<uint32_t>(3));
}

TEST_F(Threaded, ScansAndReductionsCarryAcrossChunks) {
  for (const int64_t rows : {1, 2, 3001}) {
    ArrayOpConfig config = {
        Kind::kScan, {Format::kUnsigned, 4}, rows, 400'003 / rows};
    const auto x = Draw<uint32_t>(config.input_count(), UINT32_MAX);
    std::vector<uint32_t> expected(x.size()), totals;
    for (int64_t at = 0; at < std::ssize(x); at += config.length) {
      const uint32_t* end = &x[at] + config.length;
      std::exclusive_scan(&x[at], end, &expected[at], 0u);
      totals.push_back(std::accumulate(&x[at], end, 0u));
    }
    config.exclusive = true;
    EXPECT_TRUE(Apply(config, x, &pool_) == expected);
    config.kind = Kind::kReduce;
    EXPECT_TRUE(Apply(config, x, &pool_) == totals);
  }
}

TEST_F(Threaded, SumsAreAccurateAndDoNotDependOnTheThreads) {
  const std::vector<float> x(1'000'000, 0.1f);
  ArrayOpConfig config = {.kind = Kind::kScan, .rows = 1, .length = 1'000'000};
  EXPECT_TRUE(Apply(config, x, &pool_) == Apply(config, x, nullptr));
  config.kind = Kind::kReduce;
  EXPECT_EQ(Apply(config, x, &pool_), Apply(config, x, nullptr));
  EXPECT_NEAR(Apply(config, x, &pool_)[0], 1e5, 0.25);
}

TEST_F(Threaded, LongSumsAndRunningTotalsAreWithinAFewUnitsOfRounding) {
  const std::vector<float> x(3'000'001, 0.1f);
  ArrayOpConfig config = {Kind::kScan, {}, 1, std::ssize(x)};
  const std::vector<float> running = Apply(config, x, &pool_);
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    worst = std::max(worst, std::abs(running[i] / ((i + 1.0) * x[0]) - 1));
  }
  EXPECT_LT(worst, 5e-7);
  config.kind = Kind::kReduce;
  EXPECT_NEAR(Apply(config, x, &pool_)[0] / (x.size() * double{x[0]}), 1, 5e-7);
}

TEST_F(Threaded, LongProductsAreAsAccurateAsShortOnes) {
  constexpr int64_t kDepth = 300'001;
  const float term = F16Codec::Widen(F16Codec::Narrow(0.1f));
  const std::vector<float> a(3 * kDepth, term), bias(3, 1000);
  const std::vector<uint16_t> halves(a.size(), F16Codec::Narrow(term));
  const double expected = 2.0 * kDepth * term * term + 3 * 500 + 1000;
  for (int flags = 0; flags < 32; ++flags) {
    const bool widens = (flags & 16) != 0;
    const GemmConfig g = {
        .type = widens ? ElementType::kF16 : ElementType::kF32,
        .m = (flags & 1) != 0 ? 3 : 1,
        .n = (flags & 2) != 0 ? 3 : 1,
        .k = kDepth,
        .transpose_a = (flags & 4) != 0,
        .transpose_b = (flags & 8) != 0,
        .alpha = 2,
        .beta = 3,
        .has_bias = true,
        .widens = widens};
    const void* factor = a.data();
    if (widens) factor = halves.data();
    std::vector<float> c(g.count_c(), 500);
    Gemm(g, {factor, factor, c.data(), bias.data()}, &pool_);
    for (const float sum : c) EXPECT_NEAR(sum / expected, 1, 5e-6) << flags;
  }
}

// It is exact for small whole numbers, as any order of the sums is.
template <typename T>
std::vector<T> PlainProduct(const GemmConfig& g, const std::vector<T>& a,
                            const std::vector<T>& b, std::vector<T> c,
                            const std::vector<T>& bias) {
  const bool ta = g.transpose_a, tb = g.transpose_b;
  for (int64_t at = 0; at < g.count_c(); ++at) {
    const int64_t h = at / g.stride_c(), i = at / g.n % g.m, j = at % g.n;
    const T* x = &a[h * g.stride_a() + i * (ta ? 1 : g.k)];
    const T* y = &b[h * g.stride_b() + j * (tb ? g.k : 1)];
    T sum = 0;
    for (int64_t p = 0; p < g.k; ++p) {
      sum += x[ta ? p * g.m : p] * y[tb ? p : p * g.n];
    }
    c[at] = g.alpha * sum + g.beta * c[at] + (g.has_bias ? bias[j] : 0);
  }
  return c;
}

TEST_F(Threaded, ProductsSplitAcrossTheBatchAndAcrossTiles) {
  const auto halves = [](const std::vector<float>& values) {
    std::vector<uint16_t> bits(values.size());
    std::ranges::transform(values, bits.begin(), F16Codec::Narrow);
    return bits;
  };
  for (int flags = 0; flags < 4; ++flags) {
    const bool ta = flags % 2 == 1, tb = flags >= 2;
    GemmConfig g = {.m = ta ? 150 : 131,
                    .n = ta ? 133 : 141,
                    .k = 137,
                    .transpose_a = ta,
                    .transpose_b = tb,
                    .beta = 2,
                    .batch = 2,
                    .has_bias = true};
    const auto a = Draw<float>(g.count_a(), 3), b = Draw<float>(g.count_b(), 3);
    const auto bias = Draw<float>(g.n, 7);
    std::vector<float> c = Draw<float>(g.count_c(), 7);
    const std::vector<float> expected = PlainProduct(g, a, b, c, bias);
    std::vector<uint16_t> c16 = halves(c);
    Gemm(g, {a.data(), b.data(), c.data(), bias.data()}, &pool_);
    EXPECT_TRUE(c == expected);
    g.type = ElementType::kF16;
    Gemm(g,
         {halves(a).data(), halves(b).data(), c16.data(), halves(bias).data()},
         &pool_);
    EXPECT_TRUE(c16 == halves(expected));
  }
}

// With AVX-512 these are done by panels, and end in part of one each way.
TEST_F(Threaded, BroadProductsWithAwkwardEdges) {
  for (int flags = 0; flags < 4; ++flags) {
    const bool ta = flags % 2 == 1, tb = flags >= 2;
    const GemmConfig g = {.m = ta ? 101 : 49,
                          .n = tb ? 113 : 59,
                          .k = 275,
                          .transpose_a = ta,
                          .transpose_b = tb,
                          .alpha = 3,
                          .beta = ta == tb ? 0.0 : 2.0,
                          .batch = 2,
                          .broadcast_a = flags == 1,
                          .has_bias = tb};
    const auto a = Draw<float>(g.count_a(), 3), b = Draw<float>(g.count_b(), 3);
    const auto bias = Draw<float>(g.n, 7);
    std::vector<float> c = Draw<float>(g.count_c(), 7);
    const std::vector<float> expected = PlainProduct(g, a, b, c, bias);
    if (g.beta == 0) std::ranges::fill(c, NAN);
    Gemm(g, {a.data(), b.data(), c.data(), tb ? bias.data() : nullptr}, &pool_);
    EXPECT_TRUE(c == expected) << flags;
  }
}

TEST_F(Threaded, AVectorTimesALargeMatrixInEachArrangement) {
  constexpr int64_t kResults = 531;
  constexpr int64_t kTerms = 509;
  const auto check = [&]<typename T>(T, ElementType type, int flags) {
    const bool matrix_first = (flags & 1) != 0, transposed = (flags & 2) != 0;
    const GemmConfig g = {.type = type,
                          .m = matrix_first ? kResults : 1,
                          .n = matrix_first ? 1 : kResults,
                          .k = kTerms,
                          .transpose_a = matrix_first && transposed,
                          .transpose_b = !matrix_first && transposed,
                          .alpha = 3,
                          .beta = 2,
                          .has_bias = true};
    ASSERT_TRUE(StreamsMatrix(g));
    const auto a = Draw<T>(g.count_a(), 7), b = Draw<T>(g.count_b(), 7);
    const auto bias = Draw<T>(g.n, 7);
    std::vector<T> c = Draw<T>(kResults, 7);
    const std::vector<T> expected = PlainProduct(g, a, b, c, bias);
    Gemm(g, {a.data(), b.data(), c.data(), bias.data()}, &pool_);
    EXPECT_TRUE(c == expected) << flags;
  };
  for (int flags = 0; flags < 4; ++flags) {
    check(float{}, ElementType::kF32, flags);
    check(double{}, ElementType::kF64, flags);
  }
}

}  // namespace
}  // namespace sluice::cpu
