// Reduces every kind and length of FFT to the forward transforms of dft.h.
//
// - An inverse transform is the conjugate of the forward one of the conjugate.
// - An even number of reals is read as half as many complex numbers, and the
//   transforms of the even and the odd reals are untangled afterwards.
// - A length with a large prime factor becomes a convolution with a chirp,
//   which is Bluestein's method.
//
// The same code does this for a tile of short lines, on the stack, and for one
// long line, in the scratch. No line's numbers ever meet another's.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"
#include "sluice/cpu/routines/dft.h"
#include "sluice/cpu/routines/routines.h"
#include "sluice/cpu/routines/tile.h"
#include "sluice/runtime/base/size_class.h"

namespace sluice::cpu {
namespace {

using internal::FftConfig;

constexpr double kFftElementsPerPart = 1 << 14;

// From this length on, a line fills the lanes by itself.
constexpr int64_t kShortestLoneLine = 256;

template <typename T>
class HostFft {
 public:
  HostFft(const FftConfig& config, Processor on)
      : c_(config),
        on_(on),
        lanes_(VectorBytes(on.level) / sizeof(T)),
        halves_(c_.length % 2 == 0 &&
                (c_.kind == Kind::kFromReal || c_.kind == Kind::kToReal)),
        n_(halves_ ? c_.length / 2 : c_.length),
        working_(FftConfig::WorkingLength(n_)) {
    if (working_ > TileDft<T>::kMaxLength ||
        (working_ >= kShortestLoneLine && 4 * c_.lines() <= lanes_)) {
      line_dft_.emplace(working_, on.level);
    } else {
      tile_dft_.emplace(working_, on.level);
    }
    for (int64_t k = 0; halves_ && k < n_; ++k) {
      tangles_.push_back(RootOfUnity<T>(k, c_.length).TimesMinusI());
    }
    if (working_ != n_) MakeChirp();
  }

  void operator()(void* const* operands) const {
    const T* in = static_cast<const T*>(operands[0]);
    T* out = static_cast<T*>(operands[1]);
    const double worthwhile = c_.lines() * working_ / kFftElementsPerPart;
    const int threads = ThreadsOf(on_.pool);
    if (tile_dft_) {
      const int64_t tiles = c_.lines() / run() * tiles_per_run();
      Parts(tiles, worthwhile, 4 * threads)
          .Run(on_.pool, [&](int64_t, int64_t begin, int64_t end) {
            RunTiles(in, out, begin, end);
          });
      return;
    }
    T* const scratch = reinterpret_cast<T*>(internal::RoundUp(
        reinterpret_cast<uintptr_t>(operands[2]), internal::kCacheLine));
    // Halving leaves room for the one frequency more that n_ numbers give.
    const int64_t room = 2 * (halves_ ? std::max(working_, n_ + 1) : working_);
    const bool splits_lines = c_.lines() < threads;
    Parts(c_.lines(), splits_lines ? 1 : worthwhile, threads)
        .Run(on_.pool, [&](int64_t part, int64_t begin, int64_t end) {
          T* const line = scratch + 2 * part * room;
          for (int64_t i = begin; i < end; ++i) {
            RunLine(in, out, i, line, line + room,
                    splits_lines ? on_.pool : nullptr);
          }
        });
  }

 private:
  using Kind = FftConfig::Kind;

  void MakeChirp() {
    std::vector<Complex<T>> filter(working_);
    std::vector<Complex<T>> spare(working_);
    for (int64_t k = 0; k < n_; ++k) {
      chirp_.push_back(RootOfUnity<T>(k * k, 2 * n_));
      filter[k] = filter[(working_ - k) % working_] =
          chirp_[k].Conjugate().Scaled(static_cast<T>(1.0 / working_));
    }
    std::optional<LineDft<T>> own;
    const LineDft<T>& dft =
        line_dft_ ? *line_dft_ : own.emplace(working_, on_.level);
    const bool stays =
        dft.Run(&filter[0].re, &spare[0].re, nullptr) == &filter[0].re;
    filter_ = std::move(stays ? filter : spare);
  }

  int input_width() const { return c_.kind == Kind::kFromReal ? 1 : 2; }
  int output_width() const { return c_.kind == Kind::kToReal ? 1 : 2; }

  // A tile takes its lines from one run. That keeps them side by side in
  // memory, if there are enough such lines to fill it.
  int64_t run() const { return c_.inner >= lanes_ ? c_.inner : c_.lines(); }
  int64_t tiles_per_run() const { return (run() + lanes_ - 1) / lanes_; }

  TileLines LinesFrom(int64_t first, int count, int64_t length,
                      int width) const {
    TileLines lines = {count, length, c_.inner * width, width};
    int64_t outer = first / c_.inner;
    int64_t inner = first % c_.inner;
    for (int i = 0; i < count; ++i) {
      lines.starts[i] = (outer * length * c_.inner + inner) * width;
      if (++inner < c_.inner) continue;
      inner = 0;
      ++outer;
    }
    return lines;
  }

  // The processor does not foresee a tile's accesses, which hop between lines.
  void Prefetch(const T* array, int64_t first, int64_t reals) const {
    for (int64_t i = 0; i < lanes_ * reals;
         i += internal::kCacheLine / sizeof(T)) {
      __builtin_prefetch(array + first * reals + i, /*rw=*/0, /*locality=*/2);
    }
  }

  void RunTiles(const T* in, T* out, int64_t begin, int64_t end) const {
    typename TileDft<T>::Buffer tile, spare;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t in_run = i % tiles_per_run() * lanes_;
      const int64_t first = i / tiles_per_run() * run() + in_run;
      const int count = std::min<int64_t>(lanes_, run() - in_run);
      LoadTile(on_.level, in,
               LinesFrom(first, count, c_.input_length(), input_width()),
               tile.data());
      if (c_.inner == 1 && first + 2 * lanes_ <= c_.lines()) {
        Prefetch(out, first, c_.output_length() * output_width());
        Prefetch(in, first + lanes_, c_.input_length() * input_width());
      }
      const T* result = nullptr;
      WithVectors<T>(on_.level, [&]<typename V> {
        result = Transform<V>(tile.data(), spare.data(),
                              [&](T* x, T* y) { return tile_dft_->Run(x, y); });
      });
      StoreTile(on_.level, result,
                LinesFrom(first, count, c_.output_length(), output_width()),
                out);
    }
  }

  static void CopyLine(const T* from, int64_t from_step, T* to, int64_t to_step,
                       const TileLines& line) {
    if (from_step == to_step) {
      std::memcpy(to, from, line.length * line.width * sizeof(T));
      return;
    }
    for (int64_t i = 0; i < line.length; ++i) {
      to[i * to_step] = from[i * from_step];
      if (line.width == 2) to[i * to_step + 1] = from[i * from_step + 1];
    }
  }

  void RunLine(const T* in, T* out, int64_t index, T* line, T* spare,
               internal::ThreadPool* pool) const {
    const TileLines from =
        LinesFrom(index, 1, c_.input_length(), input_width());
    const TileLines to =
        LinesFrom(index, 1, c_.output_length(), output_width());
    CopyLine(in + from.starts[0], from.step, line, from.width, from);
    const T* result = nullptr;
    // The compiler finds the vectors in these loops by itself.
    WithVectors<T>(on_.level, [&]<typename> {
      result = Transform<T>(
          line, spare, [&](T* x, T* y) { return line_dft_->Run(x, y, pool); });
    });
    CopyLine(result, to.width, out + to.starts[0], to.step, to);
  }

  // Turns the input in `first` into the output, and returns which buffer has
  // that. V is a vector for a tile, and T for a line.
  template <typename V, typename Dft>
  const T* Transform(T* first, T* second, Dft dft) const {
    auto* x = reinterpret_cast<Complex<V>*>(first);
    auto* y = reinterpret_cast<Complex<V>*>(second);
    const auto transform = [&] {
      T* const given = reinterpret_cast<T*>(x);
      if (dft(given, reinterpret_cast<T*>(y)) != given) std::swap(x, y);
    };
    if (c_.kind != Kind::kForward && Before(x, y)) std::swap(x, y);
    if (working_ == n_) {
      transform();
    } else {
      const int64_t n = n_;
      const int64_t working = working_;
      const Complex<T>* const chirp = chirp_.data();
      const Complex<T>* const filter = filter_.data();
      for (int64_t k = 0; k < n; ++k) x[k] = x[k] * chirp[k];
      for (int64_t k = n; k < working; ++k) x[k] = {V{}, V{}};
      transform();
      for (int64_t k = 0; k < working; ++k) {
        x[k] = (x[k] * filter[k]).Conjugate();
      }
      transform();
      for (int64_t k = 0; k < n; ++k) x[k] = x[k].Conjugate() * chirp[k];
    }
    return reinterpret_cast<T*>(After(x, y) ? y : x);
  }

  // This and After work in `x`, or else write `y` and return true.
  template <typename V>
  bool Before(Complex<V>* __restrict x, Complex<V>* __restrict y) const {
    const int64_t n = n_;
    if (c_.kind == Kind::kInverse) {
      for (int64_t k = 0; k < n; ++k) x[k] = x[k].Conjugate();
      return false;
    }
    if (c_.kind == Kind::kFromReal) {
      if (halves_) return false;
      const V* reals = &x->re;
      for (int64_t k = 0; k < n; ++k) y[k] = {reals[k], V{}};
      return true;
    }
    // The transform of reals has no imaginary part at either end.
    x[0].im = V{};
    if (halves_) {
      x[n].im = V{};
      const Complex<T>* const tangles = tangles_.data();
      for (int64_t k = 0; k < n; ++k) {
        y[k] = Tangled(x[k].Conjugate(), x[n - k], tangles[k]);
      }
    } else {
      for (int64_t k = 0; k <= n / 2; ++k) y[k] = x[k].Conjugate();
      for (int64_t k = n / 2 + 1; k < n; ++k) y[k] = x[n - k];
    }
    return true;
  }

  template <typename V>
  bool After(Complex<V>* __restrict x, Complex<V>* __restrict y) const {
    const int64_t n = n_;
    const auto scale = static_cast<T>(1.0 / c_.length);
    if (c_.kind == Kind::kToReal && !halves_) {
      V* reals = &y->re;
      for (int64_t k = 0; k < n; ++k) reals[k] = x[k].re * scale;
      return true;
    }
    if (c_.is_inverse()) {
      for (int64_t k = 0; k < n; ++k) x[k] = x[k].Conjugate().Scaled(scale);
    } else if (halves_) {
      const Complex<T>* const tangles = tangles_.data();
      y[0] = {x[0].re + x[0].im, V{}};
      y[n] = {x[0].re - x[0].im, V{}};
      for (int64_t k = 1; k < n; ++k) {
        y[k] = Tangled(x[k], x[n - k].Conjugate(), tangles[k]).Scaled(T{0.5});
      }
      return true;
    } else if (c_.kind == Kind::kFromReal) {
      x[0].im = V{};
    }
    return false;
  }

  // The sum and the difference of an element and its mirror image are the
  // transforms of the even reals and of the odd ones.
  template <typename V>
  [[gnu::always_inline]] static Complex<V> Tangled(const Complex<V>& own,
                                                   const Complex<V>& mirror,
                                                   const Complex<T>& tangle) {
    return own + mirror + (own - mirror) * tangle;
  }

  FftConfig c_;
  Processor on_;
  int lanes_;
  bool halves_;
  int64_t n_;        // The length of the complex transform.
  int64_t working_;  // That of the convolution, if there is one, or else n_.
  std::optional<TileDft<T>> tile_dft_;  // Exactly one of these two is set.
  std::optional<LineDft<T>> line_dft_;
  std::vector<Complex<T>> tangles_;
  std::vector<Complex<T>> chirp_;
  std::vector<Complex<T>> filter_;  // The transform of the chirp's conjugate.
};

}  // namespace

HostRoutine PrepareOnHost(const FftConfig& config, Processor on) {
  if (config.is_double) return HostFft<double>(config, on);
  return HostFft<float>(config, on);
}

}  // namespace sluice::cpu
