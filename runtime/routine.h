// The library routines that a program can call, and the options of each.
//
//   Value lower = b.Call(routine::Cholesky{}, {a})[0];
//
// Every backend has all of them. Operands are static, row-major and in device
// memory, and may be empty. Where a routine takes matrices, the dimensions
// before the last two are a batch, which is the same in all operands.
// docs/libraries.md has the types, the accuracy and the scratch memory.
//
// nvcc compiles this too, so it depends on nothing.

#ifndef SLUICE_RUNTIME_ROUTINE_H_
#define SLUICE_RUNTIME_ROUTINE_H_

#include <cstdint>
#include <variant>

namespace sluice {
namespace routine {

// (keys) -> (the first `count` keys of each sorted row, their s32 positions in
// the row). The order is that of a stable sort.
struct TopK {
  int64_t count = 0;
  bool descending = true;
  bool operator==(const TopK&) const = default;
};

// (x) -> (its discrete Fourier transform along one axis). The two inverse kinds
// divide by the length.
struct Fft {
  // In the order of RoutineThunkProto::Fft::Kind.
  enum class Kind : uint8_t {
    kForward,
    kInverse,
    kFromReal,  // It gives only the first length / 2 + 1 frequencies.
    kToReal,    // The inverse of that.
  };

  Kind kind = Kind::kForward;
  int64_t axis = 0;
  // Only kToReal reads it, since two lengths have each number of frequencies.
  int64_t length = 0;
  bool operator==(const Fft&) const = default;
};

// (a, b) -> (x), such that op(a) x = b, or on the right x op(a) = b. Only one
// triangle of `a` is read.
struct TriangularSolve {
  // In the order of RoutineThunkProto::TriangularSolve::Op.
  enum class Op : uint8_t { kAsItIs, kTranspose, kAdjoint };

  bool left_side = true;
  bool lower = true;
  Op op = Op::kAsItIs;
  bool unit_diagonal = false;  // The diagonal is taken to be 1, and not read.
  bool operator==(const TriangularSolve&) const = default;
};

// (a) -> (the lower triangular l, such that l times its adjoint is a). Only the
// lower triangle of `a` is read. A matrix that is not positive definite gives
// NaN throughout.
struct Cholesky {
  bool operator==(const Cholesky&) const = default;
};

// (a, b) -> (their matrix product). The factors are s8, and the sums are s32
// and wrap.
struct IntegerProduct {
  bool transpose_b = false;
  bool operator==(const IntegerProduct&) const = default;
};

}  // namespace routine

using Routine =
    std::variant<routine::TopK, routine::Fft, routine::TriangularSolve,
                 routine::Cholesky, routine::IntegerProduct>;

}  // namespace sluice

#endif  // SLUICE_RUNTIME_ROUTINE_H_
