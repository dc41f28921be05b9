// Times the project's own f32 exponentials beside SLEEF's, and measures the
// error of each. It needs AVX2, and SLEEF, which the project does not install;
// docs/stablehlo.md gives the command that builds it.

#include <immintrin.h>
#include <sleef.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <random>
#include <vector>

#include "sluice/runtime/numerics/exponentials.h"

namespace {

namespace numerics = sluice::internal::numerics;

constexpr int kCount = 4096;  // Both arrays stay in the nearest cache.

using Loop = void (*)(const float* in, float* out);

template <float (*kFunction)(float)>
[[gnu::noinline]] void Ours(const float* __restrict in, float* __restrict out) {
  for (int i = 0; i < kCount; ++i) out[i] = kFunction(in[i]);
}

template <auto kFunction>
[[gnu::noinline]] void Theirs(const float* in, float* out) {
  for (int i = 0; i < kCount; i += 8) {
    _mm256_storeu_ps(out + i, kFunction(_mm256_loadu_ps(in + i)));
  }
}

// The best of many short trials, in processor time for each element.
double Nanoseconds(Loop loop, float low, float high) {
  constexpr int kPasses = 500;
  std::mt19937 random;
  std::vector<float> in(kCount);
  std::vector<float> out(kCount);
  for (float& x : in) x = std::uniform_real_distribution(low, high)(random);
  double best = INFINITY;
  for (int trial = 0; trial < 50; ++trial) {
    const std::clock_t start = std::clock();
    for (int pass = 0; pass < kPasses; ++pass) loop(in.data(), out.data());
    best = std::min<double>(best, std::clock() - start);
  }
  return best * 1e9 / CLOCKS_PER_SEC / kPasses / kCount;
}

// In units of the last place, over every 257th float.
double WorstError(Loop loop, double (*exact)(double)) {
  constexpr uint64_t kStride = 257;
  std::vector<float> in(kCount);
  std::vector<float> out(kCount);
  double worst = 0;
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    for (float& x : in) {
      x = std::bit_cast<float>(static_cast<uint32_t>(bits += kStride));
    }
    loop(in.data(), out.data());
    for (int i = 0; i < kCount; ++i) {
      const double expected = exact(in[i]);
      if (!std::isfinite(static_cast<float>(expected))) continue;
      const int exponent = std::max(std::ilogb(expected), -126);
      worst = std::max(worst,
                       std::ldexp(std::abs(out[i] - expected), 23 - exponent));
    }
  }
  return worst;
}

void Compare(const char* name, Loop ours, Loop theirs, double (*exact)(double),
             float low, float high) {
  std::printf("%-6s ours %.2f ns, %.1f ulp; SLEEF %.2f ns, %.1f ulp\n", name,
              Nanoseconds(ours, low, high), WorstError(ours, exact),
              Nanoseconds(theirs, low, high), WorstError(theirs, exact));
}

}  // namespace

// Each of SLEEF's is its quickest that stays within four units.
int main() {
  Compare("exp", Ours<numerics::Exp>, Theirs<Sleef_expf8_u10avx2>, std::exp,
          -10, 10);
  Compare("expm1", Ours<numerics::Expm1>, Theirs<Sleef_expm1f8_u10avx2>,
          std::expm1, -10, 10);
  Compare("tanh", Ours<numerics::Tanh>, Theirs<Sleef_tanhf8_u35avx2>, std::tanh,
          -5, 5);
  Compare("log", Ours<numerics::Log>, Theirs<Sleef_logf8_u35avx2>, std::log,
          0.01f, 100);
  Compare("log1p", Ours<numerics::Log1p>, Theirs<Sleef_log1pf8_u10avx2>,
          std::log1p, -0.5f, 100);
}
