// Lets allocations share memory. Both functions give some allocations a home in
// another, after which the body is good only for ToBinary.

#ifndef SLUICE_THUNKS_BUILDER_MEMORY_PLANNER_H_
#define SLUICE_THUNKS_BUILDER_MEMORY_PLANNER_H_

#include "absl/container/flat_hash_map.h"
#include "sluice/thunks/builder/liveness.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

using Lifetimes = absl::flat_hash_map<const Allocation*, Lifetime>;

// Moves results into donatable parameters of their shape that are dead by then.
void AliasDonations(ProgramBody& program, const Lifetimes& lifetimes);

// Packs the temporaries that only one stream uses into an arena for that stream
// and their memory space.
void ShareTemporaries(ProgramBody& program, const Lifetimes& lifetimes);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_BUILDER_MEMORY_PLANNER_H_
