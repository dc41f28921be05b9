// Decides how the threads of a GPU share a kernel's iterations.
//
// Each result, or each vector of results, belongs to a team. Its members take
// turns at the serial loops. Neighbouring threads always take neighbouring
// elements: along a row they are members of one team, and across columns they
// are in different teams. A kernel with no serial loop has teams of one.

#ifndef SLUICE_COMPILER_CODEGEN_GPU_PLAN_H_
#define SLUICE_COMPILER_CODEGEN_GPU_PLAN_H_

#include <cstdint>
#include <vector>

#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/gpu_kernel.h"
#include "sluice/compiler/codegen/scope.h"

namespace sluice::compiler {

struct TeamPlan {
  int vector_loop() const { return order.back(); }
  int64_t teams_in_block() const { return grid.threads / members; }

  std::vector<int> order;  // The loops, from the outermost in.
  bool is_row = false;     // The innermost is serial.
  int64_t width = 1;       // The lanes of a vector.

  std::vector<Counter> team_counters;
  int64_t teams = 1;
  std::vector<Counter> step_counters;  // Those of the serial loops.
  int64_t steps = 1;

  int64_t members = 1;
  int64_t gap = 1;    // How far apart their thread numbers are.
  int64_t slots = 1;  // The most steps that one member takes.

  // Whether a member keeps all that it loads in registers, for later passes.
  bool holds_all = false;

  // A team may take several iterations of a parallel loop, so that it loads
  // only once what does not vary with that loop, such as a layer's scales. They
  // lie `repeat_stride` apart, from the counter `base`.
  int repeated_loop = Affine::kNoLoop;
  int64_t repeats = 1;
  int64_t repeat_stride = 0;

  // The access that moves the most bytes, if its rows may start in the middle
  // of a sector. A team then starts at the first whole sector, and wraps round.
  int misaligned = kNoStatement;

  Grid grid;
};

TeamPlan PlanTeams(const Body& body, const ArgumentOffsets& offsets);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_CODEGEN_GPU_PLAN_H_
