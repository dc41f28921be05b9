// Makes plans for one graph, cut into pieces of one size.

#ifndef SLUICE_COMPILER_FIT_PLANNER_H_
#define SLUICE_COMPILER_FIT_PLANNER_H_

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/fit/recompute.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/fit_report.h"
#include "sluice/compiler/ir/builder.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// A graph to plan: the program's own, or the body of a loop.
struct Problem {
  Computation computation;  // As it was imported.
  std::vector<FitOptions::Feed> feeds;
  std::vector<size_t> resident_parameters;
  Machine machine;
  bool verifies = false;
};

// The choices that the search makes. Everything else follows from them.
struct Recipe {
  double recomputed_share = 0;
  double host_share = 0;     // Of the updates that could run there.
  double headroom = 1. / 8;  // These two are as in ResidencyOptions.
  double port_weight = 1;

  auto operator<=>(const Recipe&) const = default;
};

struct Plan {
  Computation computation;
  FitReport report;

  // The most that is live on the device at once, by the planner's own count.
  double live_bytes = 0;
  // The results on the device that have no donor, such as a loss. A caller
  // usually still has the last run's.
  double held_bytes = 0;
  // Those, and what a run holds there, once Measure has packed the arena.
  double device_bytes = 0;
  std::string largest_step;  // In words.

  void Measure();
};

class Planner {
 public:
  using PlanBody = std::function<Plan(const Problem& body, double budget)>;

  // Pieces and blocks are sized for a budget of `scale`. A loop that takes more
  // than `budget` by itself gets a plan of its own from `plan_body`. It keeps
  // `problem`.
  Planner(const Problem& problem, double scale, double budget,
          const PlanBody& plan_body);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  bool can_recompute() const { return !recomputation_->empty(); }

  // It keeps the live bytes within `limit`, unless one step needs more.
  Plan Make(const Recipe& recipe, double limit) const;

 private:
  struct OpenedLoop {
    Node node;
    Instruction instruction;
    FitReport report;
  };

  void DescribePorts();
  void PlaceLooseResults(double budget);
  void Open(PlanStep& loop, const Graph& body, double budget,
            const PlanBody& plan_body);
  FitReport Summarise(const Steps& steps,
                      std::vector<FitReport::Traffic> traffic) const;

  const Problem& problem_;
  Builder builder_;
  Computation pieces_;  // After all passes. The steps point into it.
  std::deque<OpenedLoop> loops_;
  Steps steps_;
  double held_bytes_ = 0;
  std::optional<Recomputation> recomputation_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PLANNER_H_
