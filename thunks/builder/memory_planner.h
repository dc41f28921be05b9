// Decides which buffers share memory, from their lifetimes.
//
// ProgramBuilder::Build applies the plan, and a compiler can ask for it ahead
// of that, to learn what a program would need.

#ifndef SLUICE_THUNKS_BUILDER_MEMORY_PLANNER_H_
#define SLUICE_THUNKS_BUILDER_MEMORY_PLANNER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/shape.h"
#include "sluice/thunks/builder/liveness.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::internal {

struct ProgramBody;

struct PlannedBuffer {
  Allocation::Kind kind;
  Shape shape;
  MemoryKind memory;
  bool is_donor;  // It is a donatable parameter, and is not itself returned.
  std::optional<Lifetime> lifetime;
};

struct MemoryPlan {
  // Holds the temporaries of one kind of memory that only one stream uses.
  struct SharedArena {
    MemoryKind memory;
    int stream;
    int64_t size;
  };

  // A buffer with neither a donor nor an arena has memory of its own.
  struct Home {
    std::optional<int> donor;  // The parameter that a result takes over.
    std::optional<int> arena;
    int64_t offset = 0;  // In the arena.
  };

  std::vector<SharedArena> arenas;
  std::vector<Home> homes;  // By buffer.
};

// A result takes over a donor of its shape that is dead by then. Temporaries go
// into an arena unless that would save nothing.
MemoryPlan PlanMemory(const std::vector<PlannedBuffer>& buffers,
                      const BuildOptions& options = {});

// Plans the program's allocations, and records in each the allocation that it
// lies in, if any. After that, the body is good only for ToBinary.
void ShareMemory(ProgramBody& program, const BuildOptions& options);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_BUILDER_MEMORY_PLANNER_H_
