#include "sluice/client/check/report.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace sluice::check {
namespace {

std::string Count(uint64_t count, std::string_view noun,
                  std::string_view ending = "s") {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : ending);
}

std::string Reservation(const Report& report) {
  std::vector<std::string> parts;
  if (!report.branches_not_run.empty()) {
    parts.push_back(Count(report.branches_not_run.size(), "branch", "es"));
  }
  if (!report.kernels_not_run.empty()) {
    parts.push_back(Count(report.kernels_not_run.size(), "kernel"));
  }
  if (parts.empty()) return report.complete() ? "" : ", as far as it ran";
  return absl::StrCat(", but ", absl::StrJoin(parts, " and "), " never ran");
}

}  // namespace

std::string Report::ToString(std::string_view program) const {
  std::string text;
  for (const sim::Finding& finding : findings) {
    absl::StrAppend(&text, absl::StripSuffix(finding.message, "\n"), "\n\n");
  }
  for (const std::string& branch : branches_not_run) {
    absl::StrAppend(&text, branch, " never ran\n");
  }
  for (const std::string& kernel : kernels_not_run) {
    if (skipped_kernels.contains(kernel)) continue;
    absl::StrAppend(&text, "kernel '", kernel, "' never ran\n");
  }
  for (const std::string& kernel : skipped_kernels) {
    absl::StrAppend(
        &text, "kernel '", kernel,
        "' never ran: it has no PTX and has no host form, so it was "
        "checked from its declared accesses, and its outputs are "
        "arbitrary\n");
  }
  for (const std::string& note : notes) absl::StrAppend(&text, note, "\n");
  if (not_compared_because) {
    absl::StrAppend(&text, "values were not compared: ", *not_compared_because,
                    "\n");
  }
  if (!clean()) {
    return absl::StrCat(text, program, ": ", Count(findings.size(), "finding"),
                        "\n");
  }
  return absl::StrCat(text, program, ": clean (", Count(steps, "step"), ", ",
                      Count(seeds_run, "seed"),
                      values_compared ? ", values match the CPU" : "", ")",
                      Reservation(*this), "\n");
}

}  // namespace sluice::check
