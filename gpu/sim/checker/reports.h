// The wording of findings. Each function returns the first lines of a report;
// Finish adds the fix and the seed.

#ifndef SLUICE_GPU_SIM_CHECKER_REPORTS_H_
#define SLUICE_GPU_SIM_CHECKER_REPORTS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "sluice/gpu/sim/checker/access_history.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/finding.h"

namespace sluice::sim {

// Such as: "gemm" (cublasLtMatmul) on stream "compute" of device 0.
std::string Describe(const OperationInfo& operation);

// The name of the buffer in which the region begins.
std::string BufferName(Region region);

// Where a region begins. Names change as memory is reused, so work that reports
// when it runs takes this when it is enqueued.
struct NamedPlace {
  std::string buffer;  // As in a Finding.
  std::string text;    // As in a message.
  int64_t offset = 0;  // From the start of the buffer.
};
NamedPlace NameOf(Region region);

// For bytes, counted from the place, that a kernel's update left unwritten.
Finding LeftUnwrittenFinding(const OperationInfo& operation,
                             const NamedPlace& place, Interval bytes);

// "<kind>: <operation> <problem>".
Finding CallFinding(Finding::Kind kind, const OperationInfo& operation,
                    std::string_view problem, std::string_view fix);

// "<kind>: <operation> <verb> <region>, <problem>".
Finding MemoryFinding(Finding::Kind kind, const OperationInfo& operation,
                      std::string_view verb, Region region,
                      std::string_view problem, std::string_view fix);

Finding RaceFinding(const OperationInfo& operation, bool writes,
                    Allocation& allocation, const Conflict& conflict);

Finding UseAfterFreeFinding(const OperationInfo& operation,
                            std::string_view verb, Region region,
                            const Operation* free);

void Finish(Finding& finding, uint64_t seed);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_REPORTS_H_
