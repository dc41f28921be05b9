// Follows every path through a program, keeping track of the asynchronous calls
// in flight.

#ifndef SLUICE_THUNKS_FORMAT_ASYNC_CHECKER_H_
#define SLUICE_THUNKS_FORMAT_ASYNC_CHECKER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

// Checks that on every path each Start meets its Done within its depth, and
// that nothing touches a slice between the two. It gives up when it has spent
// `budget`.
absl::StatusOr<ProgramBody::Pairing> CheckAsyncCalls(
    const ThunkSequence& thunks, int64_t& budget);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_ASYNC_CHECKER_H_
