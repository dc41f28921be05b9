// Which parts of a program its runs have reached.

#ifndef SLUICE_CLIENT_CHECK_COVERAGE_H_
#define SLUICE_CLIENT_CHECK_COVERAGE_H_

#include <cstdint>
#include <set>
#include <utility>

#include "sluice/client/check/report.h"
#include "sluice/thunks/program.h"

namespace sluice::check {

class Coverage {
 public:
  // Each is a thunk's position in the program, and the index of a body of it.
  using Bodies = std::set<std::pair<int64_t, int>>;

  void Add(Bodies entered) { entered_.merge(entered); }

  // Says that a run was stopped at the step limit.
  void MarkCutShort() { cut_short_ = true; }

  // Fills in the branches and the kernels that never ran, given the report's
  // skipped kernels.
  void Describe(const Program& program, Report& report) const;

 private:
  Bodies entered_;
  bool cut_short_ = false;
};

}  // namespace sluice::check

#endif  // SLUICE_CLIENT_CHECK_COVERAGE_H_
