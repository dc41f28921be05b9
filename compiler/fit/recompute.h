// Drops values that wait long for a use, and computes them again just before
// it.
//
// The candidates are ranked once, by the seconds that each byte costs. A plan
// then takes some share of them from the cheap end. Dropped values that are
// made from one another come back together, so no such group may outgrow a part
// of the budget. The values that this rule keeps are the checkpoints.

#ifndef SLUICE_COMPILER_FIT_RECOMPUTE_H_
#define SLUICE_COMPILER_FIT_RECOMPUTE_H_

#include <vector>

#include "sluice/compiler/fit/steps.h"

namespace sluice::compiler {

class Recomputation {
 public:
  // It ranks the values that wait at a time when, with nothing dropped, the
  // temporaries would take more than a share of `budget`. A typical group
  // may take `group_share` of it. It keeps `steps`.
  Recomputation(const Steps& steps, double budget, double group_share);

  bool empty() const { return drops_.empty(); }

  // The steps, with that share of the candidates' bytes dropped.
  Steps Apply(double share) const;

 private:
  class Ranker;

  struct Drop {
    int value;
    int needed_at;  // The step at which its longest wait ends.
    // It, and the short-lived values that have to be made again for it.
    std::vector<int> remade;
  };

  const Steps& steps_;
  std::vector<Drop> drops_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_RECOMPUTE_H_
