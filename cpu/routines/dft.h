// Forward transforms of complex lines whose length has only small factors. T is
// float or double.
//
// Both classes use Stockham's arrangement, in which each stage goes from one
// buffer to the other and no reordering is left for the end. Before a stage,
// transforms of some length `done` are complete. It joins `radix` of them into
// one, after turning each by a root of unity, its twiddle.

#ifndef SLUICE_CPU_ROUTINES_DFT_H_
#define SLUICE_CPU_ROUTINES_DFT_H_

#include <array>
#include <cstdint>
#include <vector>

#include "sluice/cpu/library/vectors.h"
#include "sluice/cpu/routines/tile.h"
#include "sluice/runtime/async/thread_pool.h"

namespace sluice::cpu {

// exp(-2 pi i k / n), which is exact at each quarter turn.
template <typename T>
Complex<T> RootOfUnity(int64_t k, int64_t n);

// Transforms each line of a tile.
template <typename T>
class TileDft {
 public:
  static constexpr int64_t kMaxLength = 1024;

  // Room for a tile of the greatest length, and one element more.
  struct alignas(kMaxVectorBytes) Buffer
      : std::array<T, (kMaxLength + 1) * 2 * kMaxVectorBytes / sizeof(T)> {};

  TileDft(int64_t length, VectorLevel level);

  int64_t length() const { return length_; }

  // Overwrites both tiles, and returns the one that holds the result.
  [[gnu::noinline]] T* Run(T* tile, T* spare) const;

 private:
  struct Stage {
    int radix;
    int64_t done;
    std::vector<Complex<T>> twiddles;  // [done][radix]
    std::vector<Complex<T>> roots;     // Of unity, one for each of the radix.
  };

  int64_t length_;
  VectorLevel level_;
  std::vector<Stage> stages_;
};

// Transforms one contiguous line of any size. Its stages have radixes of up to
// a few hundred, each done by a TileDft, so it crosses memory only a few times.
template <typename T>
class LineDft {
 public:
  LineDft(int64_t length, VectorLevel level);

  // Overwrites both lines, and returns the one that holds the result. `pool`
  // may be null.
  [[gnu::noinline]] T* Run(T* line, T* spare, internal::ThreadPool* pool) const;

 private:
  struct Stage {
    TileDft<T> dft;
    int64_t done;
    std::vector<T> twiddles;  // A tile for each vector's worth of `done`.
  };

  void RunTiles(const Stage& stage, const T* from, T* to, int64_t begin,
                int64_t end) const;

  int64_t length_;
  VectorLevel level_;
  int lanes_;
  std::vector<Stage> stages_;
};

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_ROUTINES_DFT_H_
