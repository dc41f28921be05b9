// Triangular solves and Cholesky factors. Both halve the triangle until it is
// small, so that nearly all of the work is in matrix products, which the BLAS
// does fastest and which threads can share.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "sluice/cpu/blas/lapack.h"
#include "sluice/cpu/library/parallel.h"
#include "sluice/cpu/library/vectors.h"
#include "sluice/cpu/routines/routines.h"
#include "sluice/cpu/routines/tile.h"

namespace sluice::cpu {
namespace {

using internal::CholeskyConfig;
using internal::Field;
using internal::TriangularSolveConfig;
using routine::TriangularSolve;

constexpr double kMultipliesPerPart = 1e6;

// Halves and parts start on multiples of this, so that they fill whole vectors.
constexpr int64_t kGrain = 16;

// The sides up to which a triangle is not halved again.
constexpr int64_t kSmallSolve = 32;
constexpr int64_t kSmallCholesky = 32;

int64_t Grains(int64_t length) { return (length + kGrain - 1) / kGrain; }
int64_t FirstHalf(int64_t side) { return Grains(side / 2) * kGrain; }

// Some of the systems in `b`: its columns on the left side, or else its rows.
template <typename T>
MatrixView<T> Systems(bool left_side, MatrixView<T> b, int64_t first_grain,
                      int64_t end_grain) {
  const int64_t first = first_grain * kGrain;
  const int64_t count =
      std::min(end_grain * kGrain, left_side ? b.columns : b.rows) - first;
  return left_side ? b.Block(0, first, b.rows, count)
                   : b.Block(first, 0, count, b.columns);
}

// Substitution runs forwards for a lower triangle on the left. Each of the
// three options turns it round.
bool RunsForwards(const TriangularSolve& options) {
  return (options.lower == (options.op == TriangularSolve::Op::kAsItIs)) ==
         options.left_side;
}

// Solves the system in each lane of the tile.
template <typename V, typename T>
void Substitute(const TriangularSolve options, const MatrixView<const T> a,
                void* tile) {
  using E = std::conditional_t<std::is_class_v<T>, Complex<V>, V>;
  const bool swaps =
      (options.op == TriangularSolve::Op::kAsItIs) != options.left_side;
  const int64_t direction = RunsForwards(options) ? 1 : -1;
  const int64_t first = direction > 0 ? 0 : a.rows - 1;
  const int64_t row_step = direction * (swaps ? 1 : a.pitch);
  const int64_t column_step = direction * (swaps ? a.pitch : 1);
  const T* const corner = a.data + first * (a.pitch + 1);
  const auto factor = [&](const T& element) {
    if constexpr (std::is_class_v<T>) {
      const Complex<typename T::value_type> z = {element.real(),
                                                 element.imag()};
      return options.op == TriangularSolve::Op::kAdjoint ? z.Conjugate() : z;
    } else {
      return element;
    }
  };
  E* const x = static_cast<E*>(tile) + first;
  for (int64_t j = 0; j < a.rows; ++j) {
    const T* const column = corner + j * column_step;
    E known = x[j * direction];
    if (!options.unit_diagonal) {
      if constexpr (std::is_class_v<T>) {
        known = known * factor(T{1} / column[j * row_step]);
      } else {
        known = known / column[j * row_step];
      }
      x[j * direction] = known;
    }
    for (int64_t i = j + 1; i < a.rows; ++i) {
      x[i * direction] =
          x[i * direction] - known * factor(column[i * row_step]);
    }
  }
}

// OpenBLAS substitutes one number at a time, and this a tile at a time.
template <typename T>
void SolveSmall(const TriangularSolve& options, MatrixView<const T> a,
                MatrixView<T> b, VectorLevel level) {
  using Real = decltype(std::real(T{}));
  constexpr int kWidth = std::is_class_v<T> ? 2 : 1;
  const int64_t lanes = VectorBytes(level) / sizeof(Real);
  const bool left = options.left_side;
  const int64_t systems = left ? b.columns : b.rows;
  const int64_t spacing = kWidth * (left ? 1 : b.pitch);
  const int64_t step = kWidth * (left ? b.pitch : 1);
  Real* const reals = reinterpret_cast<Real*>(b.data);
  alignas(kMaxVectorBytes)
      Real tile[kSmallSolve * kWidth * kMaxVectorBytes / sizeof(Real)];
  for (int64_t i = 0; i < systems; i += lanes) {
    const TileLines lines =
        TileLines::Spaced(std::min(lanes, systems - i), i * spacing, spacing,
                          a.rows, step, kWidth);
    LoadTile(level, reals, lines, tile);
    WithVectors<Real>(level,
                      [&]<typename V> { Substitute<V>(options, a, tile); });
    StoreTile(level, tile, lines, reals);
  }
}

template <typename T>
void SolveInPlace(const TriangularSolve& options, MatrixView<const T> a,
                  MatrixView<T> b, VectorLevel level) {
  using Lapack = SerialLapack<T>;
  constexpr auto kAsItIs = TriangularSolve::Op::kAsItIs;
  const bool left = options.left_side;
  if ((left ? b.columns : b.rows) == 1) return Lapack::SolveOne(options, a, b);
  if (a.rows <= kSmallSolve) return SolveSmall(options, a, b, level);
  const int64_t half = FirstHalf(a.rows);
  const int64_t rest = a.rows - half;
  struct Half {
    MatrixView<const T> a;
    MatrixView<T> b;
  };
  Half first = {a.Block(0, 0, half, half), left ? b.Block(0, 0, half, b.columns)
                                                : b.Block(0, 0, b.rows, half)};
  Half second = {a.Block(half, half, rest, rest),
                 left ? b.Block(half, 0, rest, b.columns)
                      : b.Block(0, half, b.rows, rest)};
  if (!RunsForwards(options)) std::swap(first, second);
  const MatrixView<const T> link = options.lower ? a.Block(half, 0, rest, half)
                                                 : a.Block(0, half, half, rest);
  SolveInPlace(options, first.a, first.b, level);
  if (left) {
    Lapack::SubtractProduct(link, options.op, first.b, kAsItIs, second.b);
  } else {
    Lapack::SubtractProduct(first.b, kAsItIs, link, options.op, second.b);
  }
  SolveInPlace(options, second.a, second.b, level);
}

// The systems of the whole batch are independent, so threads share them out.
template <typename T>
void SolveBatch(const TriangularSolveConfig& c, Processor on,
                void* const* operands) {
  const int64_t side = c.side();
  const int64_t grains = Grains(c.systems());
  const Parts parts(
      c.batch * grains,
      (0.5 * side + 32) * side * c.systems() * c.batch / kMultipliesPerPart,
      ThreadsOf(on.pool));
  parts.Run(on.pool, [&](int64_t, int64_t begin, int64_t end) {
    for (int64_t i = begin / grains; i * grains < end; ++i) {
      const auto part_of = [&](void* operand) {
        return Systems<T>(c.options.left_side,
                          {static_cast<T*>(operand) + i * c.rows * c.columns,
                           c.rows, c.columns, c.columns},
                          std::max<int64_t>(begin - i * grains, 0),
                          end - i * grains);
      };
      const MatrixView<T> b = part_of(operands[1]);
      const MatrixView<T> x = part_of(operands[2]);
      if (x.columns == x.pitch) {
        std::copy_n(b.data, b.rows * b.pitch, x.data);
      } else {
        for (int64_t row = 0; row < x.rows; ++row) {
          std::copy_n(b.data + row * b.pitch, b.columns,
                      x.data + row * x.pitch);
        }
      }
      const T* a = static_cast<const T*>(operands[0]) + i * side * side;
      SolveInPlace<T>(c.options, {a, side, side, side}, x, on.level);
    }
  });
}

// Subtracts `a` times its adjoint from the lower triangle of `c`, in bands of
// rows that have equal areas.
template <typename T>
void SubtractGram(MatrixView<const T> a, MatrixView<T> c, Processor on) {
  using Op = TriangularSolve::Op;
  const int64_t threads = ThreadsOf(on.pool);
  const Parts parts(
      threads, 0.5 * c.rows * c.rows * a.columns / kMultipliesPerPart, threads);
  const auto row_at = [&](int64_t share) {
    const double row = c.rows * std::sqrt(1.0 * share / threads);
    return std::min(c.rows, Grains(std::llround(row)) * kGrain);
  };
  parts.Run(on.pool, [&](int64_t, int64_t begin, int64_t end) {
    const int64_t first = row_at(begin);
    const int64_t rows = row_at(end) - first;
    if (rows == 0) return;
    const MatrixView<const T> band = a.Block(first, 0, rows, a.columns);
    SerialLapack<T>::SubtractGram(band, c.Block(first, first, rows, rows));
    if (first == 0) return;
    SerialLapack<T>::SubtractProduct(
        band, Op::kAsItIs, a.Block(0, 0, first, a.columns), Op::kAdjoint,
        c.Block(first, 0, rows, first));
  });
}

template <typename T>
bool FactorInPlace(MatrixView<T> a, Processor on) {
  if (a.rows <= kSmallCholesky) return SerialLapack<T>::Cholesky(a);
  const int64_t half = FirstHalf(a.rows);
  const int64_t rest = a.rows - half;
  const MatrixView<T> first = a.Block(0, 0, half, half);
  const MatrixView<T> link = a.Block(half, 0, rest, half);
  const MatrixView<T> second = a.Block(half, half, rest, rest);
  if (!FactorInPlace(first, on)) return false;
  const Parts parts(Grains(rest), 1.0 * half * half * rest / kMultipliesPerPart,
                    ThreadsOf(on.pool));
  parts.Run(on.pool, [&](int64_t, int64_t begin, int64_t end) {
    SolveInPlace<T>({.left_side = false, .op = TriangularSolve::Op::kAdjoint},
                    first, Systems(/*left_side=*/false, link, begin, end),
                    on.level);
  });
  SubtractGram<T>(link, second, on);
  return FactorInPlace(second, on);
}

template <typename T>
T NotANumber() {
  constexpr auto kNan =
      std::numeric_limits<decltype(std::real(T{}))>::quiet_NaN();
  if constexpr (std::is_class_v<T>) {
    return {kNan, kNan};
  } else {
    return kNan;
  }
}

template <typename T>
void FactorBatch(const CholeskyConfig& c, Processor on, void* const* operands) {
  const int64_t n = c.side;
  const bool splits_matrices =
      c.batch < ThreadsOf(on.pool) && n > kSmallCholesky;
  const double worthwhile =
      (n / 6.0 + 64) * n * n * c.batch / kMultipliesPerPart;
  const Parts parts(c.batch, splits_matrices ? 1 : worthwhile,
                    ThreadsOf(on.pool));
  parts.Run(on.pool, [&](int64_t, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* const a = static_cast<const T*>(operands[0]) + i * n * n;
      T* const factor = static_cast<T*>(operands[1]) + i * n * n;
      for (int64_t row = 0; row < n; ++row) {
        std::fill_n(std::copy_n(a + row * n, row + 1, factor + row * n),
                    n - row - 1, T{});
      }
      if (!FactorInPlace<T>({factor, n, n, n},
                            {splits_matrices ? on.pool : nullptr, on.level})) {
        std::fill_n(factor, n * n, NotANumber<T>());
      }
    }
  });
}

// Calls `body` with a value of the field's C++ type.
template <typename Body>
void WithField(Field field, Body body) {
  if (field == Field::kF32) return body(float{});
  if (field == Field::kF64) return body(double{});
  if (field == Field::kC64) return body(std::complex<float>{});
  body(std::complex<double>{});
}

}  // namespace

HostRoutine PrepareOnHost(const TriangularSolveConfig& config, Processor on) {
  return [=](void* const* operands) {
    WithField(config.field,
              [&]<typename T>(T) { SolveBatch<T>(config, on, operands); });
  };
}

HostRoutine PrepareOnHost(const CholeskyConfig& config, Processor on) {
  return [=](void* const* operands) {
    WithField(config.field,
              [&]<typename T>(T) { FactorBatch<T>(config, on, operands); });
  };
}

}  // namespace sluice::cpu
