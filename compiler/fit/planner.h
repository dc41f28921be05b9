// Makes plans for one graph, cut into pieces of one size.

#ifndef SLUICE_COMPILER_FIT_PLANNER_H_
#define SLUICE_COMPILER_FIT_PLANNER_H_

#include <compare>
#include <map>

#include "sluice/compiler/fit/plan.h"
#include "sluice/compiler/fit/recompute.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// The choices that the search makes. Everything else follows from them.
struct Recipe {
  double recomputed_share = 0;
  double group_share = 1. / 3;  // As Recomputation takes it.
  double host_share = 0;        // Of the updates that could run there.
  double headroom = 1. / 8;     // These two are as in ResidencyOptions.
  double port_weight = 1;

  auto operator<=>(const Recipe&) const = default;
};

class Planner {
 public:
  // Pieces and blocks are sized for a budget of `scale`. A loop that takes more
  // than `budget` by itself gets a plan of its own from `plan_body`. It keeps
  // `problem`.
  Planner(const Problem& problem, double scale, double budget,
          const PlanBody& plan_body);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  bool can_recompute() const { return !RankingFor(Recipe()).empty(); }

  double held_bytes() const { return held_bytes_; }  // As in Plan.

  // It keeps the live bytes within `limit`, unless one step needs more.
  Plan Make(const Recipe& recipe, double limit) const;

 private:
  const Recomputation& RankingFor(const Recipe& recipe) const;

  const Problem& problem_;
  const double budget_;
  Builder builder_;
  Computation pieces_;  // After all passes. The steps point into it.
  Steps steps_;
  double held_bytes_ = 0;
  mutable std::map<double, Recomputation> rankings_;  // By group share.
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PLANNER_H_
