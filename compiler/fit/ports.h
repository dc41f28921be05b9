// Settles where parameters and results lie, as far as the budget has no say.

#ifndef SLUICE_COMPILER_FIT_PORTS_H_
#define SLUICE_COMPILER_FIT_PORTS_H_

#include <vector>

#include "sluice/compiler/fit/plan.h"
#include "sluice/compiler/fit/steps.h"
#include "sluice/compiler/ir/graph.h"

namespace sluice::compiler {

// The large parameters of which only a few rows are touched, at places that are
// not known yet. A long scan has them. On the host, only those rows move.
std::vector<bool> FindWindowedParameters(const Graph& graph,
                                         double least_bytes);

// Notes in `steps` which results feed or take over which parameters, and which
// ports have no choice. `placed` has the parameters as the passes took them.
void DescribePorts(const Problem& problem, const Computation& placed,
                   Steps& steps);

// A result with no donor takes new memory in each run, and the caller may keep
// it through the next. So only the smallest stay on the device. It returns the
// bytes that the caller may hold there beside a run.
double PlaceLooseResults(const Problem& problem, double budget, Steps& steps);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_PORTS_H_
