// Converts a routine's options to and from protobuf.

#ifndef SLUICE_THUNKS_KINDS_ROUTINE_PROTO_H_
#define SLUICE_THUNKS_KINDS_ROUTINE_PROTO_H_

#include "absl/status/statusor.h"
#include "sluice/runtime/routine.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {

void SetRoutine(const Routine& routine, RoutineThunkProto& proto);
absl::StatusOr<Routine> RoutineFromProto(const RoutineThunkProto& proto);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_KINDS_ROUTINE_PROTO_H_
