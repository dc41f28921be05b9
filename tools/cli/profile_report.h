// The outcome of `sluice profile`. Everything in it is a count.

#ifndef SLUICE_TOOLS_CLI_PROFILE_REPORT_H_
#define SLUICE_TOOLS_CLI_PROFILE_REPORT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sluice/gpu/sim/machine/launch_record.h"

namespace sluice::tools {

struct ProfileReport {
  // For people. Launches that are alike in every figure share a row.
  std::string ToString() const;

  // Over the launches that were counted.
  int64_t sector_bytes() const;
  int64_t operand_bytes() const;
  int64_t warp_instructions() const;

  bool sampled() const;

  std::string program;  // Its path.
  std::vector<sim::LaunchRecord> launches;
  bool complete = true;  // Otherwise a loop was stopped at the step limit.
};

}  // namespace sluice::tools

#endif  // SLUICE_TOOLS_CLI_PROFILE_REPORT_H_
