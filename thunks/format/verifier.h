#ifndef SLUICE_THUNKS_FORMAT_VERIFIER_H_
#define SLUICE_THUNKS_FORMAT_VERIFIER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

// Checks what no single thunk can, from the effects that thunks declare: that
// results are sound and written, that nothing read-only is written, that no
// channel is used twice, that on every path each Start meets its Done, and that
// nothing touches a slice between the two.
//
// It reads the program in order, as one stream. A missing wait between compute
// streams is for the simulator to find.
//
// Each thunk adds to `budget`, and the work of following the paths is taken
// from it.
absl::StatusOr<ProgramBody::Pairing> Verify(const ProgramBody& program,
                                            int64_t& budget);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_VERIFIER_H_
