// Lowers triangular solves and Cholesky factors to calls of the library. Narrow
// reals are done in f32.

#include <cstdint>

#include "absl/types/span.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/import/site.h"
#include "sluice/compiler/ir/arithmetic.h"
#include "sluice/compiler/ir/routines.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

Tensor InLibraryType(Tensor x) { return Convert(x, Widened(x.type())); }

Tensors TriangularSolve(const Site& site) {
  using Op = routine::TriangularSolve::Op;
  // StableHLO numbers these as the routine does, but from 1.
  const int64_t transpose = site.Integer("transpose_a");
  Require(transpose >= 1 && transpose <= 3, "there is no such transposition");
  const routine::TriangularSolve solve = {
      .left_side = site.Integer("left_side") != 0,
      .lower = site.Integer("lower") != 0,
      .op = static_cast<Op>(transpose - 1),
      .unit_diagonal = site.Integer("unit_diagonal") != 0};
  const Tensor x =
      CallRoutine(solve, {InLibraryType(site[0]), InLibraryType(site[1])})[0];
  return {Convert(x, site[1].type())};
}

Tensors Cholesky(const Site& site) {
  const bool lower = site.Integer("lower") != 0;
  Require(site[0].rank() >= 2, "it takes matrices");
  // The upper factor is the transpose of the transpose's lower one.
  const auto oriented = [&](Tensor x) {
    return lower ? x : SwapAxes(x, x.rank() - 2, x.rank() - 1);
  };
  const Tensor factor =
      CallRoutine(routine::Cholesky{}, {InLibraryType(oriented(site[0]))})[0];
  return {Convert(oriented(factor), site[0].type())};
}

constexpr Lowering kTriangularLowerings[] = {
    {"cholesky_v1", "lower", Cholesky},
    {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal",
     TriangularSolve},
};

}  // namespace

absl::Span<const Lowering> TriangularLowerings() {
  return kTriangularLowerings;
}

}  // namespace sluice::compiler
