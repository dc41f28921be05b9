// A second opinion on races, for tests: brute force over the operation log. It
// shares nothing with the checker's vector clocks.

#ifndef SLUICE_GPU_SIM_CHECKER_REACHABILITY_H_
#define SLUICE_GPU_SIM_CHECKER_REACHABILITY_H_

#include <cstdint>
#include <set>
#include <utility>

#include "sluice/gpu/sim/checker/operation_log.h"

namespace sluice::sim {

// Every pair of ids, earlier first, that conflicts and is not ordered.
std::set<std::pair<int64_t, int64_t>> Races(const OperationLog& log);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_REACHABILITY_H_
