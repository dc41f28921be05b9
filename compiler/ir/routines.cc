#include "sluice/compiler/ir/routines.h"

#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/thunks/kinds/routine_call.h"

namespace sluice::compiler {

Tensors CallRoutine(const Routine& routine, const Tensors& inputs) {
  const auto call = internal::DescribeCall(routine, ShapesOf(inputs));
  if (!call.ok()) throw Refusal(call.status());
  return inputs.at(0).builder().Add(
      {.op = RoutineOp{routine}, .operands = inputs, .shapes = call->outputs});
}

}  // namespace sluice::compiler
