#include "sluice/thunks/kinds/routine_proto.h"

#include <variant>

#include "sluice/runtime/base/errors.h"

namespace sluice::internal {
namespace {

using FftProto = RoutineThunkProto::Fft;
using SolveProto = RoutineThunkProto::TriangularSolve;

void SetOptions(const routine::TopK& top, RoutineThunkProto& proto) {
  proto.mutable_top_k()->set_count(top.count);
  proto.mutable_top_k()->set_descending(top.descending);
}

void SetOptions(const routine::Fft& fft, RoutineThunkProto& proto) {
  FftProto& out = *proto.mutable_fft();
  out.set_kind(static_cast<FftProto::Kind>(fft.kind));
  out.set_axis(fft.axis);
  out.set_length(fft.length);
}

void SetOptions(const routine::TriangularSolve& solve,
                RoutineThunkProto& proto) {
  SolveProto& out = *proto.mutable_triangular_solve();
  out.set_left_side(solve.left_side);
  out.set_lower(solve.lower);
  out.set_op(static_cast<SolveProto::Op>(solve.op));
  out.set_unit_diagonal(solve.unit_diagonal);
}

void SetOptions(const routine::Cholesky&, RoutineThunkProto& proto) {
  proto.mutable_cholesky();
}

void SetOptions(const routine::IntegerProduct& product,
                RoutineThunkProto& proto) {
  proto.mutable_integer_product()->set_transpose_b(product.transpose_b);
}

}  // namespace

void SetRoutine(const Routine& routine, RoutineThunkProto& proto) {
  std::visit([&](const auto& options) { SetOptions(options, proto); }, routine);
}

absl::StatusOr<Routine> RoutineFromProto(const RoutineThunkProto& proto) {
  if (proto.has_top_k()) {
    return routine::TopK{proto.top_k().count(), proto.top_k().descending()};
  }
  if (proto.has_fft()) {
    const FftProto& fft = proto.fft();
    if (!FftProto::Kind_IsValid(fft.kind())) {
      return InvalidArgument("there is no transform numbered ",
                             static_cast<int>(fft.kind()));
    }
    return routine::Fft{static_cast<routine::Fft::Kind>(fft.kind()), fft.axis(),
                        fft.length()};
  }
  if (proto.has_triangular_solve()) {
    const SolveProto& solve = proto.triangular_solve();
    if (!SolveProto::Op_IsValid(solve.op())) {
      return InvalidArgument("there is no op numbered ",
                             static_cast<int>(solve.op()));
    }
    return routine::TriangularSolve{
        solve.left_side(), solve.lower(),
        static_cast<routine::TriangularSolve::Op>(solve.op()),
        solve.unit_diagonal()};
  }
  if (proto.has_cholesky()) return routine::Cholesky{};
  if (proto.has_integer_product()) {
    return routine::IntegerProduct{proto.integer_product().transpose_b()};
  }
  return InvalidArgument("it names no routine that Sluice knows");
}

}  // namespace sluice::internal
