// What a thread has learned of other threads' accesses through synchronisation.
//
// A vector clock would need an entry for each thread of the grid, and a chain
// of blocks that each wait for the last would copy it once for each block. So
// knowledge is a graph that is shared and never changed. Each node states one
// fact, and includes those of its two parents.

#ifndef SLUICE_GPU_SIM_PTX_MEMORY_KNOWLEDGE_H_
#define SLUICE_GPU_SIM_PTX_MEMORY_KNOWLEDGE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <queue>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sluice/gpu/sim/ptx/arithmetic/form.h"

namespace sluice::sim::ptx {

// The same lanes of some warps of one block.
struct ThreadSet {
  static constexpr uint64_t kSeveralBlocks = UINT64_MAX;

  bool Includes(const ThreadSet& other) const {
    return block == other.block && (other.warps & ~warps) == 0 &&
           (other.lanes & ~lanes) == 0;
  }

  uint64_t block = 0;
  uint32_t warps = 0;
  Lanes lanes = 0;
};

struct Fact;
using Knowledge = std::shared_ptr<const Fact>;  // Null for none.

// All that `threads` did before `time` has happened.
struct Fact {
  Fact(ThreadSet threads, uint64_t time, Knowledge first, Knowledge second);
  Fact(const Fact&) = delete;
  Fact& operator=(const Fact&) = delete;
  ~Fact();

  bool Covers(const ThreadSet& thread, uint64_t when) const {
    return when < time && threads.Includes(thread);
  }

  const ThreadSet threads;
  const uint64_t time;
  mutable std::array<Knowledge, 2> parents;  // Only destruction changes them.

  // Bounds on this fact and all that it includes.
  ThreadSet reach;
  uint64_t latest;
};

Knowledge Join(Knowledge a, Knowledge b);

enum class Effort : uint8_t { kQuick, kFull };

// Answers questions about knowledge, and remembers the searches that were long.
class KnowledgeIndex {
 public:
  // Whether it includes what one thread did at a time. A quick answer may be a
  // wrong no.
  bool Covers(const Knowledge& knowledge, const ThreadSet& thread,
              uint64_t when, Effort effort);

 private:
  // It goes back in time only as far as it has been asked to.
  struct Search {
    Knowledge root;
    std::priority_queue<std::pair<uint64_t, const Fact*>> frontier;
    absl::flat_hash_set<const Fact*> seen;
    // By block and set of warps, where any set of several is all ones.
    absl::flat_hash_map<std::pair<uint64_t, uint32_t>, std::vector<const Fact*>>
        facts;
  };

  static bool Continue(Search& search, const ThreadSet& thread, uint64_t when);

  std::array<Search, 8> searches_;
  size_t oldest_ = 0;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_MEMORY_KNOWLEDGE_H_
