// Says what a plan does, for its user.

#ifndef SLUICE_COMPILER_FIT_SUMMARY_H_
#define SLUICE_COMPILER_FIT_SUMMARY_H_

#include <string>
#include <vector>

#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/fit_report.h"

namespace sluice::compiler {

// Adds up the traffic of the values by port, and by kind.
FitReport SummariseTraffic(const Steps& steps,
                           std::vector<FitReport::Traffic> traffic);

// Its operation, the user's name for that, and its arrays.
std::string DescribeStep(const PlanStep& step, const Steps& steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_SUMMARY_H_
