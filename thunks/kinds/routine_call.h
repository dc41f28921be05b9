// Checks the inputs of a routine, and works out all that follows from them. The
// builder, the thunk and the compiler share it, and so agree.

#ifndef SLUICE_THUNKS_KINDS_ROUTINE_CALL_H_
#define SLUICE_THUNKS_KINDS_ROUTINE_CALL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/ops/routine_config.h"
#include "sluice/runtime/routine.h"
#include "sluice/runtime/shape.h"
#include "sluice/thunks/format/work.h"

namespace sluice::internal {

struct RoutineCall {
  RoutineConfig config;
  std::vector<Shape> outputs;
  int64_t scratch_bytes = 0;
  double cost = 0;  // As Thunk::Cost counts it.
};

// INVALID_ARGUMENT if the routine does not take these inputs.
absl::StatusOr<RoutineCall> DescribeCall(const Routine& routine,
                                         absl::Span<const Shape> inputs);

// `inputs` are those that the call was described for.
Work RoutineWork(const RoutineCall& call, absl::Span<const Shape> inputs);

// Its name and its options, such as "top_k 5 descending".
std::string RoutineText(const Routine& routine);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_ROUTINE_CALL_H_
