// The outcome of a check.

#ifndef SLUICE_CLIENT_CHECK_REPORT_H_
#define SLUICE_CLIENT_CHECK_REPORT_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/gpu/sim/finding.h"

namespace sluice::check {

struct Report {
  bool clean() const { return findings.empty(); }

  // Whether all of the program is known to have run.
  bool complete() const {
    return branches_not_run.empty() && kernels_not_run.empty() && notes.empty();
  }

  // For people. It ends with the verdict on the program of this name.
  std::string ToString(std::string_view program) const;

  uint64_t steps = 0;
  int seeds_run = 0;
  std::vector<sim::Finding> findings;

  // Those that were launched, and have neither PTX nor a host form.
  std::set<std::string> skipped_kernels;

  // These three are filled in only if the check is clean. The kernels include
  // the skipped ones, and the notes say what else may not have run.
  std::vector<std::string> branches_not_run;
  std::set<std::string> kernels_not_run;
  std::vector<std::string> notes;

  bool values_compared = false;
  std::optional<std::string> not_compared_because;
};

}  // namespace sluice::check

#endif  // SLUICE_CLIENT_CHECK_REPORT_H_
