#include "sluice/cpu/routines/dft.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <utility>
#include <vector>

#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"
#include "sluice/cpu/routines/tile.h"
#include "sluice/runtime/ops/routine_config.h"

namespace sluice::cpu {
namespace {

constexpr int kLargestRadix = internal::FftConfig::kLargestFactor;

// A line's stage has at most this radix, so that its tiles stay in the cache.
constexpr int64_t kLargestLineRadix = 512;
constexpr double kLineElementsPerPart = 1 << 14;

// Those of `n`, from the greatest down.
std::vector<int> PrimeFactors(int64_t n) {
  std::vector<int> factors;
  for (int factor = 2; n > 1; ++factor) {
    for (; n % factor == 0; n /= factor) factors.push_back(factor);
  }
  std::ranges::reverse(factors);
  return factors;
}

// Splits `n` into as few, nearly equal radixes as will do, but at least two.
std::vector<int64_t> LineRadixes(int64_t n) {
  for (size_t count = 2;; ++count) {
    std::vector<int64_t> radixes(count, 1);
    for (const int factor : PrimeFactors(n)) {
      *std::ranges::min_element(radixes) *= factor;
    }
    std::ranges::sort(radixes, std::greater());
    if (radixes[0] <= kLargestLineRadix) return radixes;
  }
}

// Transforms `kRadix` elements, for 2, 4 or 8, by halving. They are `kStep`
// apart in `x`.
template <int kRadix, int kStep, typename T, typename C>
[[gnu::always_inline]] inline void EvenButterfly(const C* x, C* y) {
  if constexpr (kRadix == 1) {
    y[0] = x[0];
  } else {
    constexpr int kHalf = kRadix / 2;
    constexpr T kRootOfHalf = std::numbers::sqrt2_v<T> / 2;
    C even[kHalf];
    C odd[kHalf];
    EvenButterfly<kHalf, 2 * kStep, T>(x, even);
    EvenButterfly<kHalf, 2 * kStep, T>(x + kStep, odd);
#pragma GCC unroll 4
    for (int k = 0; k < kHalf; ++k) {
      const int eighths = 8 * k / kRadix;
      C z = odd[k];
      if (eighths % 2 == 1) z = (z + z.TimesMinusI()).Scaled(kRootOfHalf);
      if (eighths >= 2) z = z.TimesMinusI();
      y[k] = even[k] + z;
      y[k + kHalf] = even[k] - z;
    }
  }
}

// Transforms an odd number of elements, and overwrites `x`. Opposite elements
// meet conjugate roots, so it works on their sums and differences.
template <typename T, typename C>
[[gnu::always_inline]] inline void OddButterfly(int radix,
                                                const Complex<T>* roots, C* x,
                                                C* y) {
  const int half = radix / 2;
  y[0] = x[0];
#pragma GCC unroll 2
  for (int j = 1; j <= half; ++j) {
    const C sum = x[j] + x[radix - j];
    x[radix - j] = x[j] - x[radix - j];
    x[j] = sum;
    y[0] = y[0] + sum;
  }
#pragma GCC unroll 2
  for (int k = 1; k <= half; ++k) {
    C cosines = x[0] + x[1].Scaled(roots[k].re);
    C sines = x[radix - 1].Scaled(roots[k].im);
    for (int j = 2, turn = k; j <= half; ++j) {
      turn += turn + k < radix ? k : k - radix;
      cosines = cosines + x[j].Scaled(roots[turn].re);
      sines = sines + x[radix - j].Scaled(roots[turn].im);
    }
    y[k] = cosines - sines.TimesMinusI();
    y[radix - k] = cosines + sines.TimesMinusI();
  }
}

// `kRadix` is 0 for any odd one.
template <int kRadix, typename T, typename Stage, typename C>
void RunStage(const Stage& stage, int64_t length, const C* from, C* to) {
  constexpr int kRoom = kRadix > 0 ? kRadix : kLargestRadix;
  const int radix = kRadix > 0 ? kRadix : stage.radix;
  const int64_t done = stage.done;
  const int64_t apart = length / radix;
  const Complex<T>* const roots = stage.roots.data();
  const Complex<T>* const all_twiddles = stage.twiddles.data();
  for (int64_t first = 0; first < apart; first += done) {
    for (int64_t k = 0; k < done; ++k) {
      const Complex<T>* twiddles = all_twiddles + k * radix;
      C x[kRoom];
      C y[kRoom];
#pragma GCC unroll 8
      for (int j = 0; j < radix; ++j) {
        const C& z = from[first + k + j * apart];
        x[j] = j > 0 && k > 0 ? z * twiddles[j] : C{z.re, z.im};
      }
      if constexpr (kRadix > 0 && kRadix % 2 == 0) {
        EvenButterfly<kRadix, 1, T>(x, y);
      } else {
        OddButterfly(radix, roots, x, y);
      }
#pragma GCC unroll 8
      for (int j = 0; j < radix; ++j) {
        to[first * radix + k + j * done] = {y[j].re, y[j].im};
      }
    }
  }
}

}  // namespace

template <typename T>
Complex<T> RootOfUnity(int64_t k, int64_t n) {
  // What is left beside the nearest quarter turn is small, and so is its error.
  k %= n;
  const int64_t quarters = (8 * k + n) / (2 * n);
  const double angle = std::numbers::pi / 2 * (4 * k - quarters * n) / n;
  Complex<T> root = {static_cast<T>(std::cos(angle)),
                     static_cast<T>(-std::sin(angle))};
  for (int64_t i = 0; i < quarters; ++i) root = root.TimesMinusI();
  return root;
}

template <typename T>
TileDft<T>::TileDft(int64_t length, VectorLevel level)
    : length_(length), level_(level) {
  for (int64_t done = 1; done < length;) {
    const int64_t rest = length / done;
    int radix = PrimeFactors(rest).front();
    if (radix == 2) radix = rest == 16 ? 4 : std::min<int64_t>(rest, 8);
    Stage& stage = stages_.emplace_back(Stage{radix, done});
    for (int64_t i = 0; i < done * radix; ++i) {
      stage.twiddles.push_back(
          RootOfUnity<T>(i / radix * (i % radix), done * radix));
    }
    for (int j = 0; j < radix; ++j) {
      stage.roots.push_back(RootOfUnity<T>(j, radix));
    }
    done *= radix;
  }
}

template <typename T>
T* TileDft<T>::Run(T* tile, T* spare) const {
  for (const Stage& stage : stages_) {
    WithVectors<T>(level_, [&]<typename V> {
      const auto* from = reinterpret_cast<const Complex<V>*>(tile);
      auto* to = reinterpret_cast<Complex<V>*>(spare);
      if (stage.radix == 8) return RunStage<8, T>(stage, length_, from, to);
      if (stage.radix == 5) return RunStage<5, T>(stage, length_, from, to);
      if (stage.radix == 4) return RunStage<4, T>(stage, length_, from, to);
      if (stage.radix == 3) return RunStage<3, T>(stage, length_, from, to);
      if (stage.radix == 2) return RunStage<2, T>(stage, length_, from, to);
      RunStage<0, T>(stage, length_, from, to);
    });
    std::swap(tile, spare);
  }
  return tile;
}

template <typename T>
LineDft<T>::LineDft(int64_t length, VectorLevel level)
    : length_(length), level_(level), lanes_(VectorBytes(level) / sizeof(T)) {
  int64_t done = 1;
  for (const int64_t radix : LineRadixes(length)) {
    Stage& stage = stages_.emplace_back(Stage{{radix, level}, done});
    if (done > 1) {
      stage.twiddles.resize((done + lanes_ - 1) / lanes_ * radix * 2 * lanes_);
      for (int64_t k = 0; k < done; ++k) {
        T* lane = &stage.twiddles[k / lanes_ * radix * 2 * lanes_ + k % lanes_];
        for (int64_t j = 0; j < radix; ++j) {
          const Complex<T> root = RootOfUnity<T>(k * j, done * radix);
          lane[2 * j * lanes_] = root.re;
          lane[(2 * j + 1) * lanes_] = root.im;
        }
      }
    }
    done *= radix;
  }
}

// A stage's transforms come in runs that read neighbouring elements and write
// evenly spaced ones, and a tile takes its lines from one run. The first stage
// is a single run, and each later one has runs of `done`.
template <typename T>
T* LineDft<T>::Run(T* line, T* spare, internal::ThreadPool* pool) const {
  for (const Stage& stage : stages_) {
    const int64_t transforms = length_ / stage.dft.length();
    const int64_t run = stage.done == 1 ? transforms : stage.done;
    const Parts parts(transforms / run * ((run + lanes_ - 1) / lanes_),
                      length_ / kLineElementsPerPart, ThreadsOf(pool));
    parts.Run(pool, [&](int64_t, int64_t begin, int64_t end) {
      RunTiles(stage, line, spare, begin, end);
    });
    std::swap(line, spare);
  }
  return line;
}

template <typename T>
void LineDft<T>::RunTiles(const Stage& stage, const T* from, T* to,
                          int64_t begin, int64_t end) const {
  const int64_t radix = stage.dft.length();
  const int64_t transforms = length_ / radix;
  const int64_t run = stage.done == 1 ? transforms : stage.done;
  const int64_t tiles_per_run = (run + lanes_ - 1) / lanes_;
  typename TileDft<T>::Buffer tile, spare;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t first = i / tiles_per_run * run;
    const int64_t k = i % tiles_per_run * lanes_;
    const int count = std::min<int64_t>(lanes_, run - k);
    LoadTile(
        level_, from,
        TileLines::Spaced(count, 2 * (first + k), 2, radix, 2 * transforms, 2),
        tile.data());
    if (stage.done > 1) {
      WithVectors<T>(level_, [&]<typename V> {
        auto* x = reinterpret_cast<Complex<V>*>(tile.data());
        const T* w = &stage.twiddles[k * radix * 2];
        for (int64_t j = 0; j < radix; ++j, w += 2 * kLanesOf<V>) {
          x[j] = x[j] *
                 Complex<V>{LoadVector<V>(w), LoadVector<V>(w + kLanesOf<V>)};
        }
      });
    }
    const int64_t spacing = stage.done == 1 ? radix : 1;
    StoreTile(level_, stage.dft.Run(tile.data(), spare.data()),
              TileLines::Spaced(count, 2 * (first * radix + k * spacing),
                                2 * spacing, radix, 2 * stage.done, 2),
              to);
  }
}

template Complex<float> RootOfUnity(int64_t, int64_t);
template Complex<double> RootOfUnity(int64_t, int64_t);
template class TileDft<float>;
template class TileDft<double>;
template class LineDft<float>;
template class LineDft<double>;

}  // namespace sluice::cpu
