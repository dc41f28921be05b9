#include "sluice/cpu/blas/lapack.h"

#include <complex>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "cblas.h"
#include "f77blas.h"

namespace sluice::cpu {
namespace {

template <typename T>
using RealOf = decltype(std::real(T{}));

// Picks among a routine's four forms, whose names start with s, d, c and z.
template <typename T, typename... Forms>
constexpr auto FormFor(Forms... forms) {
  return std::get<(sizeof(RealOf<T>) == 8) + 2 * std::is_class_v<T>>(
      std::tuple(forms...));
}

// CBLAS takes a real factor by value, and a complex one by its address.
template <typename T>
auto Passed(const T& factor) {
  if constexpr (std::is_class_v<T>) {
    return &factor;
  } else {
    return factor;
  }
}

CBLAS_TRANSPOSE TransposeFor(routine::TriangularSolve::Op op) {
  using Op = routine::TriangularSolve::Op;
  if (op == Op::kAsItIs) return CblasNoTrans;
  return op == Op::kTranspose ? CblasTrans : CblasConjTrans;
}

}  // namespace

template <typename T>
void SerialLapack<T>::SubtractProduct(In a, Op op_a, In b, Op op_b, InOut c) {
  FormFor<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
      CblasRowMajor, TransposeFor(op_a), TransposeFor(op_b), c.rows, c.columns,
      op_a == Op::kAsItIs ? a.columns : a.rows, Passed(T{-1}), a.data, a.pitch,
      b.data, b.pitch, Passed(T{1}), c.data, c.pitch);
}

template <typename T>
void SerialLapack<T>::SubtractGram(In a, InOut c) {
  FormFor<T>(cblas_ssyrk, cblas_dsyrk, cblas_cherk, cblas_zherk)(
      CblasRowMajor, CblasLower, CblasNoTrans, a.rows, a.columns, -1, a.data,
      a.pitch, 1, c.data, c.pitch);
}

template <typename T>
void SerialLapack<T>::SolveOne(const routine::TriangularSolve& options, In a,
                               InOut b) {
  CBLAS_TRANSPOSE op = TransposeFor(options.op);
  if (!options.left_side) {
    // x op(a) = b is the same as op(a)^T x^T = b^T.
    op = options.op == Op::kAsItIs      ? CblasTrans
         : options.op == Op::kTranspose ? CblasNoTrans
                                        : CblasConjNoTrans;
  }
  FormFor<T>(cblas_strsv, cblas_dtrsv, cblas_ctrsv, cblas_ztrsv)(
      CblasRowMajor, options.lower ? CblasLower : CblasUpper, op,
      options.unit_diagonal ? CblasUnit : CblasNonUnit, a.rows, a.data, a.pitch,
      b.data, options.left_side ? b.pitch : 1);
}

template <typename T>
bool SerialLapack<T>::Cholesky(InOut a) {
  // LAPACK is column-major, so it sees the transpose.
  char triangle = 'U';
  blasint side = a.rows;
  blasint pitch = a.pitch;
  blasint failed_pivot = 0;
  FormFor<T>(spotrf_, dpotrf_, cpotrf_, zpotrf_)(
      &triangle, &side, reinterpret_cast<RealOf<T>*>(a.data), &pitch,
      &failed_pivot);
  // OpenBLAS lets a NaN through, but that reaches the last pivot.
  return failed_pivot == 0 && std::real(a.data[(side - 1) * (a.pitch + 1)]) > 0;
}

template struct SerialLapack<float>;
template struct SerialLapack<double>;
template struct SerialLapack<std::complex<float>>;
template struct SerialLapack<std::complex<double>>;

}  // namespace sluice::cpu
