// The routines beside plain loops, with each set of instructions that this
// processor has, on several threads. Every operand has its exact size, so that
// AddressSanitizer sees any access beyond one.

#include "sluice/cpu/routines/routines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "sluice/runtime/async/thread_pool.h"

namespace sluice::cpu {
namespace {

using internal::FftConfig;
using internal::VectorLevel;
using Number = std::complex<double>;

class RoutinesTest : public testing::Test {
 protected:
  std::vector<Processor> Processors() {
    std::vector<Processor> all;
    for (const VectorLevel level :
         {VectorLevel::kPortable, VectorLevel::kAvx2, VectorLevel::kAvx512}) {
      if (level <= internal::BestVectorLevel()) all.push_back({&pool_, level});
    }
    return all;
  }

  template <typename T>
  std::vector<T> Draw(int64_t count, double least = -1, double most = 1) {
    std::uniform_real_distribution<double> uniform(least, most);
    std::vector<T> numbers(count);
    for (T& x : numbers) x = static_cast<T>(uniform(random_));
    return numbers;
  }

  template <typename... Vectors>
  static void Run(const HostRoutine& routine, Vectors&... operands) {
    void* const list[] = {operands.data()...};
    routine(list);
  }

  template <typename T>
  void CheckFft(FftConfig c);

  internal::ThreadPool pool_{"test", 3};
  std::mt19937 random_{1};
};

// One element of the output, by the definition. An inverse to reals takes the
// missing frequencies from their mirror images.
template <typename T>
Number Transformed(const FftConfig& c, const std::vector<T>& input,
                   int64_t index) {
  const int64_t k = index / c.inner % c.output_length();
  const int64_t first =
      index / c.inner / c.output_length() * c.input_length() * c.inner +
      index % c.inner;
  const double turn = (c.is_inverse() ? 2 : -2) * std::numbers::pi / c.length;
  Number sum = 0;
  for (int64_t j = 0; j < c.length; ++j) {
    const bool mirrors = j >= c.input_length();
    const int64_t i = first + (mirrors ? c.length - j : j) * c.inner;
    const Number x = c.kind == FftConfig::Kind::kFromReal
                         ? Number(input[i])
                         : Number(input[2 * i], input[2 * i + 1]);
    sum += (mirrors ? conj(x) : x) * std::polar(1.0, j * k % c.length * turn);
  }
  return c.is_inverse() ? sum / static_cast<double>(c.length) : sum;
}

// It checks a sample of a large output, and that the rest was written.
template <typename T>
void RoutinesTest::CheckFft(FftConfig c) {
  const bool to_real = c.kind == FftConfig::Kind::kToReal;
  const bool from_real = c.kind == FftConfig::Kind::kFromReal;
  c.is_double = sizeof(T) == 8;
  std::vector<T> input =
      Draw<T>(c.lines() * c.input_length() * (from_real ? 1 : 2));
  const int64_t count = c.lines() * c.output_length();
  std::vector<std::pair<int64_t, Number>> expected;
  const int64_t samples = std::min(count, 6 + 8000 / c.length);
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t index = i * (count - 1) / std::max<int64_t>(samples - 1, 1);
    expected.emplace_back(index, Transformed(c, input, index));
  }
  const double tolerance = (c.is_double ? 40 : 10) *
                           std::numeric_limits<T>::epsilon() *
                           std::pow(c.length, c.is_inverse() ? -0.5 : 0.5);
  std::vector<char> scratch(c.scratch_bytes());
  for (const Processor& processor : Processors()) {
    SCOPED_TRACE(testing::Message()
                 << "kind " << static_cast<int>(c.kind) << " of " << c.outer
                 << " x " << c.length << " x " << c.inner << " at level "
                 << static_cast<int>(processor.level));
    std::vector<T> out(count * (to_real ? 1 : 2), NAN);
    Run(PrepareOnHost(c, processor), input, out, scratch);
    ASSERT_TRUE(std::ranges::none_of(out, [](T x) { return std::isnan(x); }));
    for (const auto& [i, z] : expected) {
      ASSERT_LE(to_real ? std::abs(out[i] - z.real())
                        : std::abs(Number(out[2 * i], out[2 * i + 1]) - z),
                tolerance)
          << "at " << i;
    }
  }
}

TEST_F(RoutinesTest, FftsOfEveryKindAndLayout) {
  const int64_t shapes[][3] = {
      // Tiles: each radix, part of a tile, and each way to load one.
      {3, 1, 1},
      {17, 2, 1},
      {2, 16, 35},
      {19, 30, 3},
      {5, 7 * 61, 1},
      {5, 1024, 1},
      {5, 2048, 1},
      {90, 400, 1},
      // Convolutions in tiles and in lines.
      {5, 67, 1},
      {3, 2 * 67, 2},
      {1, 257, 1},
      {2, 2 * 523, 2},
      // Lines: strided, shared out, and split among threads.
      {1, 1155, 2},
      {7, 5000, 1},
      {1, 1 << 15, 1}};
  for (const auto& [outer, length, inner] : shapes) {
    for (int kind = 0; kind < 4; ++kind) {
      const FftConfig config = {.kind = static_cast<FftConfig::Kind>(kind),
                                .outer = outer,
                                .length = length,
                                .inner = inner};
      CheckFft<float>(config);
      if (outer * length < 5000) CheckFft<double>(config);
    }
  }
}

TEST_F(RoutinesTest, AnFftWithThreeStagesOverMemory) {
  CheckFft<float>({.outer = 1, .length = 29 * 31 * 37 * 2, .inner = 1});
}

TEST_F(RoutinesTest, TopKIsTheStartOfAStableSort) {
  for (const auto [rows, length, count] :
       {std::array{1, 1, 1}, {2, 41, 41}, {3, 75, 1}, {40, 3001, 9}}) {
    for (const bool descending : {false, true}) {
      // There are many ties, and the first row is in the worst order.
      std::vector<int16_t> keys = Draw<int16_t>(rows * length, -300, 300);
      std::sort(keys.begin(), keys.begin() + length,
                [&](int a, int b) { return descending ? a < b : a > b; });
      std::vector<int32_t> expected;
      std::vector<int16_t> expected_keys;
      for (int16_t* row = keys.data(); row != keys.data() + keys.size();
           row += length) {
        std::vector<int32_t> order(length);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::partial_sort(order, order.begin() + count, {}, [&](int i) {
          return std::pair(descending ? -row[i] : row[i], i);
        });
        for (int i = 0; i < count; ++i) {
          expected.push_back(order[i]);
          expected_keys.push_back(row[order[i]]);
        }
      }
      const internal::TopKConfig config = {
          {.format = {internal::NumberFormat::Kind::kSigned, 2},
           .rows = rows,
           .length = length,
           .descending = descending},
          count};
      std::vector<char> scratch(config.sort.scratch_bytes());
      for (const Processor& processor : Processors()) {
        std::vector<int16_t> chosen(rows * count);
        std::vector<int32_t> positions(rows * count);
        Run(PrepareOnHost(config, processor), keys, chosen, positions, scratch);
        EXPECT_EQ(positions, expected);
        EXPECT_EQ(chosen, expected_keys);
      }
    }
  }
}

TEST_F(RoutinesTest, IntegerProductsAreExact) {
  for (const auto [batch, m, n, k] : {std::array{1, 1, 1, 1},
                                      {2, 3, 2, 0},
                                      {3, 13, 67, 7},
                                      {1, 271, 5, 18},
                                      {1, 7, 330, 1101}}) {
    std::vector<int8_t> a = Draw<int8_t>(batch * m * k, -128.99, 127.99);
    std::vector<int8_t> b = Draw<int8_t>(batch * k * n, -128.99, 127.99);
    for (const bool transposed : {false, true}) {
      std::vector<int32_t> expected(batch * m * n);
      for (int i = 0; i < batch * m * n; ++i) {
        const int8_t* row = a.data() + i / n * k;
        const int8_t* matrix = b.data() + i / (m * n) * k * n;
        int sum = 0;
        for (int p = 0; p < k; ++p) {
          sum += row[p] * matrix[transposed ? i % n * k + p : p * n + i % n];
        }
        expected[i] = sum;
      }
      for (const Processor& processor : Processors()) {
        std::vector<int32_t> c(expected.size(), 77);
        Run(PrepareOnHost(
                internal::IntegerProductConfig{transposed, batch, m, n, k},
                processor),
            a, b, c);
        EXPECT_EQ(c, expected) << m << " x " << n << " x " << k;
      }
    }
  }
}

// The matrix whose element (i, j) is min(i, j) + 1 has a factor of ones, and
// solving with that takes differences. So every step is exact.
TEST_F(RoutinesTest, ThreadsShareAFactorisationAndASolve) {
  constexpr int kSide = 333;
  std::vector<float> a(kSide * kSide);
  std::vector<float> ones(a.size());
  for (int i = 0; i < kSide * kSide; ++i) {
    ones[i] = i % kSide <= i / kSide;
    a[i] = std::min(i / kSide, i % kSide) + 1;
  }
  std::vector<float> factor(a.size(), NAN);
  Run(PrepareOnHost(internal::CholeskyConfig{.batch = 1, .side = kSide},
                    {&pool_}),
      a, factor);
  EXPECT_TRUE(factor == ones);

  std::vector<float> x(a.size(), NAN);
  const internal::TriangularSolveConfig solve = {
      .options = {.left_side = false,
                  .op = routine::TriangularSolve::Op::kTranspose},
      .batch = 1,
      .rows = kSide,
      .columns = kSide};
  Run(PrepareOnHost(solve, {&pool_}), factor, a, x);
  EXPECT_TRUE(x == ones);
}

}  // namespace
}  // namespace sluice::cpu
