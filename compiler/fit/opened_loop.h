// Gives a loop that is too large as a whole, and was not unrolled, a plan of
// its own.
//
// The body is planned as a program whose results feed its parameters. The loop
// then takes each operand in the memory that the body's plan chose.

#ifndef SLUICE_COMPILER_FIT_OPENED_LOOP_H_
#define SLUICE_COMPILER_FIT_OPENED_LOOP_H_

#include <memory>
#include <string>

#include "sluice/compiler/fit/plan.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/fit_report.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

struct OpenedLoop {
  Node node;
  Instruction instruction;
  FitReport report;  // For one pass.
  std::string largest_step;

  // An unknown count is taken for one.
  double trips() const {
    return static_cast<double>(node.As<WhileOp>().trip_count.value_or(1));
  }
};

// Changes the step, unless the loop fits as it is or would gain nothing. `body`
// is as it was before the passes.
void OpenLoop(const Problem& outer, const Steps& steps, PlanStep& loop,
              const Graph& body, double budget, const PlanBody& plan_body);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_OPENED_LOOP_H_
