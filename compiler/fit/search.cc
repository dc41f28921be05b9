#include "sluice/compiler/fit/search.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <map>
#include <optional>
#include <utility>

#include "sluice/compiler/fit/rewriting.h"
#include "sluice/compiler/ir/builder.h"

namespace sluice::compiler {
namespace {

constexpr int kMostPackings = 8;

// What the largest operation that cannot be cut reads and writes.
double LargestLibraryCall(const Graph& graph) {
  double bytes = 0;
  for (const auto& node : graph.nodes) {
    if (node->Is<GemmOp, SortOp, RoutineOp>()) {
      bytes =
          std::max(bytes, BytesOf(node->operands) + BytesOf(node->results()));
    }
    for (const auto& region : node->regions) {
      bytes = std::max(bytes, LargestLibraryCall(*region));
    }
  }
  return bytes;
}

// The scale at which no piece is what sets the least budget.
double FinestScale(const Graph& graph) {
  constexpr double kMostPieces = 1024;
  const double ports = BytesOf(graph.parameters) + BytesOf(graph.results);
  return std::max(2 * LargestLibraryCall(graph), 16 * ports / kMostPieces);
}

class RecipeSearch {
 public:
  RecipeSearch(const Planner& planner, double limit, const Recipe& first)
      : planner_(planner), limit_(limit), best_(first) {}

  Recipe Roughly() {
    Vary(&Recipe::host_share, {0, 1});
    if (planner_.can_recompute()) {
      Vary(&Recipe::recomputed_share, {1. / 3, 2. / 3, 1});
    }
    Vary(&Recipe::port_weight, {8});
    return best_;
  }

  Recipe Finely() {
    Vary(&Recipe::headroom, {1. / 64, 1. / 4});
    Vary(&Recipe::port_weight, {1, 8, 64});
    for (const double step : {1. / 6, 1. / 12, 1. / 24}) {
      if (!planner_.can_recompute()) break;
      const double share = best_.recomputed_share;
      Vary(&Recipe::recomputed_share,
           {std::max(0., share - step), std::min(1., share + step)});
    }
    Vary(&Recipe::host_share, {0, 1. / 4, 1});
    return best_;
  }

 private:
  // The bytes over the limit, and then the seconds.
  using Score = std::pair<double, double>;

  Score ScoreOf(const Recipe& recipe) {
    const auto [found, is_new] = scores_.try_emplace(recipe);
    if (is_new) {
      const Plan plan = planner_.Make(recipe, limit_);
      found->second = {std::max(0., plan.live_bytes - limit_),
                       plan.report.prediction.seconds};
      if (getenv("FITLOG")) {
        auto& p = plan.report.prediction;
        fprintf(stderr,
                "r=%.3f h=%.1f room=%.3f pw=%g limit=%.0f live=%.0f t=%.5f "
                "dev=%.5f up=%.5f down=%.5f host=%.5f n=%zu\n",
                recipe.recomputed_share, recipe.host_share, recipe.headroom,
                recipe.port_weight, limit_, plan.live_bytes, p.seconds,
                p.device_seconds, p.upload_seconds, p.download_seconds,
                p.host_seconds, plan.computation.instructions->size());
      }  // DEBUG
    }
    return found->second;
  }

  void Vary(double Recipe::* choice, std::initializer_list<double> values) {
    for (Recipe recipe = best_; const double value : values) {
      recipe.*choice = value;
      if (ScoreOf(recipe) < ScoreOf(best_)) best_ = recipe;
    }
  }

  const Planner& planner_;
  const double limit_;
  Recipe best_;
  std::map<Recipe, Score> scores_;
};

// Lowers `limit` until the packed plan fits.
std::optional<Plan> Pack(const Planner& planner, const Recipe& recipe,
                         double budget, double& limit) {
  double margin = budget / 256;
  for (int i = 0; i < kMostPackings && limit > 0; ++i, margin *= 2) {
    Plan plan = planner.Make(recipe, limit);
    plan.Measure();
    if (getenv("FITLOG"))
      fprintf(stderr, "pack limit=%.0f live=%.0f peak=%.0f t=%.5f\n", limit,
              plan.live_bytes, plan.device_bytes,
              plan.report.prediction.seconds);  // DEBUG
    if (plan.device_bytes <= budget) return plan;
    if (plan.live_bytes > limit && i > 0) break;
    limit = std::min(limit, plan.live_bytes);
    limit -= std::min(limit / 4, 0.75 * (plan.device_bytes - budget) + margin);
  }
  return std::nullopt;
}

std::optional<Plan> SearchAtScale(const Problem& problem, double scale,
                                  double budget) {
  const Planner planner(problem, scale, budget, SearchForPlan);
  double limit = budget;
  // The first plan shows how much of the budget the gaps in an arena take.
  const Recipe rough = RecipeSearch(planner, limit, {}).Roughly();
  std::optional<Plan> first = Pack(planner, rough, budget, limit);
  const Recipe fine = RecipeSearch(planner, limit, rough).Finely();
  if (fine == rough) return first;
  std::optional<Plan> second = Pack(planner, fine, budget, limit);
  const bool is_better =
      second && (!first || second->report.prediction.seconds <
                               first->report.prediction.seconds);
  return is_better ? std::move(second) : std::move(first);
}

}  // namespace

Plan SearchForPlan(const Problem& problem, double budget) {
  const double finest = FinestScale(*problem.computation.graph);
  Plan frugal =
      Planner(problem, finest, 0, SearchForPlan).Make({.host_share = 1}, 0);
  frugal.Measure();
  if (getenv("FITLOG"))
    fprintf(stderr, "frugal live=%.0f peak=%.0f %s\n", frugal.live_bytes,
            frugal.device_bytes, frugal.largest_step.c_str());  // DEBUG
  if (frugal.device_bytes > budget) return frugal;
  for (const double scale : {budget, finest}) {
    if (std::optional<Plan> plan = SearchAtScale(problem, scale, budget)) {
      return *std::move(plan);
    }
  }
  return frugal;
}

}  // namespace sluice::compiler
