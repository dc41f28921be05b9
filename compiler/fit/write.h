// Turns a plan into a computation that is ready to be emitted.
//
// Each step's nodes are copied, so that they read the copy of each value that
// is current by then. Whatever a step needs and the plan has not brought is
// fetched on the spot. So a plan can be slow or too large, but never wrong.

#ifndef SLUICE_COMPILER_FIT_WRITE_H_
#define SLUICE_COMPILER_FIT_WRITE_H_

#include <vector>

#include "sluice/compiler/fit/residency.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/fit_report.h"
#include "sluice/compiler/ir/computation.h"

namespace sluice::compiler {

struct WrittenPlan {
  Computation computation;
  std::vector<FitReport::Traffic> traffic;  // By value.
};

// `original` gives the name, the ports, and the shapes of the results.
WrittenPlan WritePlan(const Computation& original, const Steps& steps,
                      const Residency& residency);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_WRITE_H_
