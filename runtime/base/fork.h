// Tells objects made by this process from those inherited through fork().
//
// A child has none of its parent's threads, and may have inherited a lock that
// one of them held. So an inherited object refuses all work and is never
// destroyed. The child may create a CPU client of its own.

#ifndef SLUICE_RUNTIME_BASE_FORK_H_
#define SLUICE_RUNTIME_BASE_FORK_H_

#include <cstdint>

#include "absl/status/status.h"

namespace sluice::internal {

// Advances in each child, while the child still has a single thread.
extern constinit uint32_t fork_generation;

// What every operation on an inherited object returns.
absl::Status InheritedHandleError();

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_FORK_H_
