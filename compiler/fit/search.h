// Looks for the quickest plan that fits a budget.
//
// The most frugal plan comes first. It keeps nothing that it can do without,
// and does not depend on the budget, so what it takes is the least budget that
// works. Above that, the choices of a recipe are varied one at a time, and the
// model of time judges each plan. Only the best has its arena packed by the
// model of memory. If the gaps in that take it over the budget, it is made
// again under a lower limit.

#ifndef SLUICE_COMPILER_FIT_SEARCH_H_
#define SLUICE_COMPILER_FIT_SEARCH_H_

#include "sluice/compiler/fit/plan.h"

namespace sluice::compiler {

// The plan is measured. If none fits, it is the most frugal.
Plan SearchForPlan(const Problem& problem, double budget);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_SEARCH_H_
