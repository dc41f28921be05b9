// When each allocation holds something that the program still needs.
//
// A position is a thunk's id. An asynchronous call uses its slices until its
// Done, and a value that one pass of a loop may leave for the next lives
// through the whole loop.

#ifndef SLUICE_THUNKS_BUILDER_LIVENESS_H_
#define SLUICE_THUNKS_BUILDER_LIVENESS_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

struct Lifetime {
  static constexpr int kSeveralStreams = -1;

  // Both included. A parameter's `begin` and a result's `end` mean nothing.
  int64_t begin = 0;
  int64_t end = 0;

  // The one stream that uses it. Program order says nothing about several.
  int stream = 0;

  // The thunk at `begin` writes it whole, or the one at `end` reads it whole,
  // and that thunk works in place.
  bool begins_in_place = false;
  bool ends_in_place = false;

  // The position of the latest Done of host work that holds up its first use,
  // and any use; or -1.
  int64_t first_held_up_by = -1;
  int64_t held_up_by = -1;
};

// An allocation that no thunk touches has no entry.
absl::flat_hash_map<const Allocation*, Lifetime> FindLifetimes(
    const ProgramBody& program);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_BUILDER_LIVENESS_H_
