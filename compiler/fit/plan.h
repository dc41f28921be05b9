// What the planner is asked, and what it answers.

#ifndef SLUICE_COMPILER_FIT_PLAN_H_
#define SLUICE_COMPILER_FIT_PLAN_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "sluice/compiler/compile_options.h"
#include "sluice/compiler/fit_report.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

// A graph to plan: the program's own, or the body of a loop.
struct Problem {
  Computation computation;  // As it was imported.
  std::vector<FitOptions::Feed> feeds;
  std::vector<size_t> resident_parameters;
  Machine machine;
  bool verifies = false;
  int depth = 0;  // How many loops it is in.
};

struct Plan {
  Computation computation;
  FitReport report;

  // The most that is live on the device at once, by the planner's own count.
  double live_bytes = 0;
  // What the caller may hold on the device beside a run, such as the last loss.
  double held_bytes = 0;
  // Those, and what a run holds there, once Measure has packed the arena.
  double device_bytes = 0;
  std::string largest_step;  // In words.

  void Measure();
};

using PlanBody = std::function<Plan(const Problem& body, double budget)>;

// Ports on the device for these values, of which so many are donatable.
std::vector<Program::Port> PortsLike(const Tensors& values, size_t donatable);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PLAN_H_
