// Packs values with known lifetimes into one block of memory.

#ifndef SLUICE_THUNKS_BUILDER_ARENA_H_
#define SLUICE_THUNKS_BUILDER_ARENA_H_

#include <cstdint>
#include <vector>

#include "sluice/thunks/builder/liveness.h"

namespace sluice::internal {

struct ArenaItem {
  int64_t size;
  Lifetime lifetime;
};

struct Arena {
  int64_t size = 0;
  std::vector<int64_t> offsets;  // In the items' order.
};

// Items that share bytes are never live together.
//
// Reusing memory orders two thunks. So what an unfinished Done holds up is not
// given to a value that could go ahead of it, as long as that costs at most an
// eighth of the arena, or 16 MiB, and `tightly` is not set. The sizes add up
// to less than 2^62.
Arena PackArena(const std::vector<ArenaItem>& items, bool tightly);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_BUILDER_ARENA_H_
