// The routines of BLAS and LAPACK from which factorisations are built, for
// float, double, and std::complex of either.
//
// Each works on the calling thread, as SerialGemm does. Matrices are row-major,
// are not empty, and have sides and pitches below 2^31.

#ifndef SLUICE_CPU_BLAS_LAPACK_H_
#define SLUICE_CPU_BLAS_LAPACK_H_

#include <cstdint>

#include "sluice/runtime/routine.h"

namespace sluice::cpu {

// A rectangle of a matrix that someone else owns.
template <typename T>
struct MatrixView {
  MatrixView Block(int64_t row, int64_t column, int64_t block_rows,
                   int64_t block_columns) const {
    return {data + row * pitch + column, block_rows, block_columns, pitch};
  }
  operator MatrixView<const T>() const { return {data, rows, columns, pitch}; }

  T* data;
  int64_t rows;
  int64_t columns;
  int64_t pitch;  // Elements from one row to the next.
};

template <typename T>
struct SerialLapack {
  using Op = routine::TriangularSolve::Op;
  using In = MatrixView<const T>;
  using InOut = MatrixView<T>;

  // c -= op_a(a) * op_b(b).
  static void SubtractProduct(In a, Op op_a, In b, Op op_b, InOut c);

  // The same for `a` times its adjoint, on the lower triangle of c alone.
  static void SubtractGram(In a, InOut c);

  // Replaces b, which is one column on the left side or else one row, with the
  // solution.
  static void SolveOne(const routine::TriangularSolve& options, In a, InOut b);

  // Replaces the lower triangle with its Cholesky factor, and leaves the rest
  // alone. Returns false, and leaves anything there, if a pivot is not
  // positive.
  static bool Cholesky(InOut a);
};

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_BLAS_LAPACK_H_
