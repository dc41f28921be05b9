// Triangular solves, Cholesky factors and products of bytes.
//
// The first two halve the triangle until it is small, so that nearly all of
// their work is in the one tiled product that also serves the third. Strides,
// which may be negative, make every solve one of a lower triangle on the left.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "sluice/gpu/library/cub/algorithms.cuh"
#include "sluice/gpu/library/cub/numbers.cuh"

namespace sluice::gpu {
namespace {

using internal::Field;

// The side of a triangle that is not halved again.
constexpr int kSmallSide = 32;

// A block of threads computes a square tile of a product, a slab of terms at a
// time, and each thread a few rows by a few columns of it.
constexpr int kTileSide = 64;
constexpr int kSlabDepth = 16;
constexpr int kThreadsAcross = 16;
constexpr int kPerThread = kTileSide / kThreadsAcross;
static_assert(kThreadsAcross * kThreadsAcross == kBlockThreads);

// The same rectangle in each matrix of a batch.
template <typename T>
struct Matrices {
  static Matrices Dense(void* data, int64_t batch, int64_t rows,
                        int64_t columns) {
    return {static_cast<T*>(data), batch,   rows, columns,
            rows * columns,        columns, 1};
  }

  Matrices Block(int64_t row, int64_t column, int64_t block_rows,
                 int64_t block_columns) const {
    Matrices block = *this;
    block.data += row * row_step + column * column_step;
    block.rows = block_rows;
    block.columns = block_columns;
    return block;
  }
  Matrices Transposed() const {
    return {data,       batch,       columns,  rows,
            batch_step, column_step, row_step, conjugated};
  }
  Matrices Conjugated() const {
    Matrices other = *this;
    other.conjugated = !conjugated;
    return other;
  }
  Matrices UpsideDown() const {
    Matrices other = Block(rows - 1, 0, rows, columns);
    other.row_step = -row_step;
    return other;
  }

  __device__ T& Stored(int64_t matrix, int64_t row, int64_t column) const {
    return data[matrix * batch_step + row * row_step + column * column_step];
  }
  __device__ T At(int64_t matrix, int64_t row, int64_t column) const {
    const T x = Stored(matrix, row, column);
    return conjugated ? Conjugate(x) : x;
  }

  T* data;
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t batch_step;
  int64_t row_step;
  int64_t column_step;
  bool conjugated = false;  // Only for one that is read.
};

constexpr int64_t TilesAlong(int64_t side) {
  return (side + kTileSide - 1) / kTileSide;
}

// The column more keeps a transposing write off a single bank.
template <typename T>
using Slab = T[kSlabDepth][kTileSide + 1];

// Copies a tile's rows of `x`, and a slab of its columns, with zeros beyond its
// edges. Neighbouring threads read neighbouring addresses.
template <typename In, typename Sum>
__device__ void LoadSlab(const Matrices<In>& x, int64_t matrix, int64_t top,
                         int64_t left, Slab<Sum>& slab) {
  const bool along_rows = x.column_step == 1 || x.column_step == -1;
#pragma unroll 1
  for (int i = threadIdx.x; i < kSlabDepth * kTileSide; i += kBlockThreads) {
    const int row = along_rows ? i / kSlabDepth : i % kTileSide;
    const int column = along_rows ? i % kSlabDepth : i / kTileSide;
    slab[column][row] =
        top + row < x.rows && left + column < x.columns
            ? static_cast<Sum>(x.At(matrix, top + row, left + column))
            : Sum{};
  }
}

// Multiplies `a` by the transpose of `b`. A product of integers replaces c, and
// any other is subtracted from it.
template <typename In, typename Sum>
__global__ void __launch_bounds__(kBlockThreads)
    MultiplyTiles(Matrices<In> a, Matrices<In> b, Matrices<Sum> c,
                  bool only_lower) {
  __shared__ Slab<Sum> a_slab;
  __shared__ Slab<Sum> b_slab;
  const int x = threadIdx.x % kThreadsAcross;
  const int y = threadIdx.x / kThreadsAcross;
  const int64_t across = TilesAlong(c.columns);
  const int64_t tiles = across * TilesAlong(c.rows);
  for (int64_t tile = blockIdx.x; tile < c.batch * tiles; tile += gridDim.x) {
    const int64_t matrix = tile / tiles;
    const int64_t top = tile % tiles / across * kTileSide;
    const int64_t left = tile % across * kTileSide;
    if (only_lower && left > top) continue;
    Sum sums[kPerThread][kPerThread] = {};
    for (int64_t first = 0; first < a.columns; first += kSlabDepth) {
      LoadSlab(a, matrix, top, first, a_slab);
      LoadSlab(b, matrix, left, first, b_slab);
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < kSlabDepth; ++k) {
#pragma unroll
        for (int n = 0; n < kPerThread * kPerThread; ++n) {
          const int i = n / kPerThread;
          const int j = n % kPerThread;
          sums[i][j] =
              MultiplyAdd(a_slab[k][y + i * kThreadsAcross],
                          b_slab[k][x + j * kThreadsAcross], sums[i][j]);
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int n = 0; n < kPerThread * kPerThread; ++n) {
      const int64_t row = top + y + n / kPerThread * kThreadsAcross;
      const int64_t column = left + x + n % kPerThread * kThreadsAcross;
      if (row >= c.rows || column >= (only_lower ? row + 1 : c.columns))
        continue;
      const Sum sum = sums[n / kPerThread][n % kPerThread];
      Sum& out = c.Stored(matrix, row, column);
      out = std::is_integral_v<Sum> ? sum : out - sum;
    }
  }
}

template <typename In, typename Sum>
void Multiply(const Matrices<In>& a, const Matrices<In>& b,
              const Matrices<Sum>& c, bool only_lower, cudaStream_t stream) {
  const int64_t tiles = c.batch * TilesAlong(c.rows) * TilesAlong(c.columns);
  MultiplyTiles<<<BlocksFor(tiles, 1), kBlockThreads, 0, stream>>>(
      a, b.Transposed(), c, only_lower);
}

// Each thread takes one column of `x`.
template <typename T>
__global__ void Substitute(Matrices<T> a, Matrices<T> x, bool unit_diagonal) {
  ForEachIndex(x.batch * x.columns, [&](int64_t system) {
    const int64_t matrix = system / x.columns;
    const int64_t column = system % x.columns;
#pragma unroll 1
    for (int i = 0; i < a.rows; ++i) {
      T known = {};
#pragma unroll 1
      for (int j = 0; j < i; ++j) {
        known =
            MultiplyAdd(a.At(matrix, i, j), x.Stored(matrix, j, column), known);
      }
      T& unknown = x.Stored(matrix, i, column);
      const T rest = unknown - known;
      unknown = unit_diagonal ? rest : rest / a.At(matrix, i, i);
    }
  });
}

int64_t FirstHalf(int64_t side) {
  return (side / 2 + kSmallSide - 1) / kSmallSide * kSmallSide;
}

template <typename T>
void SolveInPlace(const Matrices<T>& a, const Matrices<T>& x,
                  bool unit_diagonal, cudaStream_t stream) {
  if (a.rows <= kSmallSide) {
    constexpr int kThreads = 64;  // So that few systems still spread out.
    Substitute<<<BlocksFor(x.batch * x.columns, kThreads), kThreads, 0,
                 stream>>>(a, x, unit_diagonal);
    return;
  }
  const int64_t half = FirstHalf(a.rows);
  const int64_t rest = a.rows - half;
  const Matrices<T> first = x.Block(0, 0, half, x.columns);
  const Matrices<T> second = x.Block(half, 0, rest, x.columns);
  SolveInPlace(a.Block(0, 0, half, half), first, unit_diagonal, stream);
  Multiply(a.Block(half, 0, rest, half), first, second, false, stream);
  SolveInPlace(a.Block(half, half, rest, rest), second, unit_diagonal, stream);
}

// A number of type T, which drops `imaginary` if it is real. Both parts are
// spelled out, because nvcc 13.0 can leave one that is omitted undefined.
template <typename T, typename Real>
__device__ T FromParts(Real real, Real imaginary) {
  if constexpr (std::is_class_v<T>) {
    return {real, imaginary};
  } else {
    return real;
  }
}

template <typename T>
__device__ T NotANumber() {
  constexpr auto kNan =
      std::numeric_limits<decltype(RealPart(T{}))>::quiet_NaN();
  return FromParts<T>(kNan, kNan);
}

// A block takes one matrix, and each thread one row. A pivot that is not
// positive becomes NaN, which then reaches every later one.
template <typename T>
__global__ void FactorSmall(Matrices<T> a) {
  const int i = threadIdx.x;
  for (int64_t matrix = blockIdx.x; matrix < a.batch; matrix += gridDim.x) {
#pragma unroll 1
    for (int j = 0; j < a.rows; ++j) {
      T rest = {};
      if (i >= j) {
#pragma unroll 1
        for (int k = 0; k < j; ++k) {
          rest = MultiplyAdd(a.Stored(matrix, i, k),
                             Conjugate(a.Stored(matrix, j, k)), rest);
        }
        rest = a.Stored(matrix, i, j) - rest;
      }
      if (i == j) {
        const auto pivot = RealPart(rest);
        a.Stored(matrix, j, j) =
            pivot > 0 ? FromParts<T>(sqrt(pivot), decltype(pivot){0})
                      : NotANumber<T>();
      }
      __syncthreads();
      if (i > j) {
        a.Stored(matrix, i, j) = rest / RealPart(a.Stored(matrix, j, j));
      }
      __syncthreads();
    }
  }
}

template <typename T>
void FactorInPlace(const Matrices<T>& a, cudaStream_t stream) {
  if (a.rows <= kSmallSide) {
    FactorSmall<<<BlocksFor(a.batch, 1), a.rows, 0, stream>>>(a);
    return;
  }
  const int64_t half = FirstHalf(a.rows);
  const int64_t rest = a.rows - half;
  const Matrices<T> first = a.Block(0, 0, half, half);
  const Matrices<T> link = a.Block(half, 0, rest, half);
  const Matrices<T> second = a.Block(half, half, rest, rest);
  FactorInPlace(first, stream);
  SolveInPlace(first.Conjugated(), link.Transposed(), false, stream);
  Multiply(link, link.Transposed().Conjugated(), second, true, stream);
  FactorInPlace(second, stream);
}

template <typename T>
__global__ void CopyLower(int64_t count, int64_t side, const T* from, T* to) {
  ForEachIndex(count, [&](int64_t i) {
    to[i] = i % side <= i / side % side ? from[i] : T{};
  });
}

// Fills each factor whose last pivot is NaN.
template <typename T>
__global__ void SpreadFailures(int64_t count, int64_t area, T* factors) {
  ForEachIndex(count, [&](int64_t i) {
    const int64_t last = i - i % area + area - 1;
    if (i != last && isnan(RealPart(factors[last]))) {
      factors[i] = NotANumber<T>();
    }
  });
}

// Calls `body` with a value of the field's type.
template <typename Body>
cudaError_t WithField(Field field, Body body) {
  if (field == Field::kF32) return body(float{});
  if (field == Field::kF64) return body(double{});
  if (field == Field::kC64) return body(Complex<float>{});
  return body(Complex<double>{});
}

}  // namespace

cudaError_t Enqueue(const internal::TriangularSolveConfig& c,
                    void* const* operands, cudaStream_t stream) {
  using Op = routine::TriangularSolve::Op;
  return WithField(c.field, [&]<typename T>(T) {
    SLUICE_RETURN_IF_CUDA_ERROR(cudaMemcpyAsync(
        operands[2], operands[1], c.batch * c.rows * c.columns * sizeof(T),
        cudaMemcpyDeviceToDevice, stream));
    auto a = Matrices<T>::Dense(operands[0], c.batch, c.side(), c.side());
    auto x = Matrices<T>::Dense(operands[2], c.batch, c.rows, c.columns);
    const bool swaps = (c.options.op != Op::kAsItIs) == c.options.left_side;
    if (c.options.op == Op::kAdjoint) a = a.Conjugated();
    if (swaps) a = a.Transposed();
    if (!c.options.left_side) x = x.Transposed();
    if (c.options.lower == swaps) {
      a = a.UpsideDown().Transposed().UpsideDown().Transposed();
      x = x.UpsideDown();
    }
    SolveInPlace(a, x, c.options.unit_diagonal, stream);
    return cudaSuccess;
  });
}

cudaError_t Enqueue(const internal::CholeskyConfig& c, void* const* operands,
                    cudaStream_t stream) {
  return WithField(c.field, [&]<typename T>(T) {
    const auto a = Matrices<T>::Dense(operands[1], c.batch, c.side, c.side);
    const int64_t count = c.batch * c.side * c.side;
    CopyLower<<<BlocksFor(count), kBlockThreads, 0, stream>>>(
        count, c.side, static_cast<const T*>(operands[0]), a.data);
    FactorInPlace(a, stream);
    SpreadFailures<<<BlocksFor(count), kBlockThreads, 0, stream>>>(
        count, c.side * c.side, a.data);
    return cudaSuccess;
  });
}

cudaError_t Enqueue(const internal::IntegerProductConfig& c,
                    void* const* operands, cudaStream_t stream) {
  using Bytes = Matrices<int8_t>;
  Multiply(
      Bytes::Dense(operands[0], c.batch, c.m, c.k),
      c.transpose_b ? Bytes::Dense(operands[1], c.batch, c.n, c.k).Transposed()
                    : Bytes::Dense(operands[1], c.batch, c.k, c.n),
      Matrices<uint32_t>::Dense(operands[2], c.batch, c.m, c.n), false, stream);
  return cudaSuccess;
}

}  // namespace sluice::gpu
