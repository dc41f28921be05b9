// `sluice report`

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/tools/cli/commands.h"
#include "sluice/tools/cli/files.h"
#include "sluice/tools/cli/timeline.h"
#include "sluice/tools/cli/timeline_summary.h"
#include "sluice/tools/cli/timeline_svg.h"

namespace sluice::tools {
namespace {

absl::StatusOr<std::pair<uint64_t, uint64_t>> ParseRuns(std::string_view text) {
  const size_t dash = text.find('-');
  uint64_t first = 0;
  uint64_t last = 0;
  if (absl::SimpleAtoi(text.substr(0, dash), &first) &&
      absl::SimpleAtoi(dash == text.npos ? text : text.substr(dash + 1),
                       &last) &&
      first <= last) {
    return std::pair(first, last);
  }
  return internal::InvalidArgument(
      "--runs is '", text,
      "', and must be a run such as 5 or a range such as 5-8");
}

absl::StatusOr<std::string> MakeReport(const ReportFlags& flags) {
  SLUICE_ASSIGN_OR_RETURN(Timeline timeline, Timeline::Read(flags.trace));
  if (flags.runs) {
    SLUICE_ASSIGN_OR_RETURN(const auto runs, ParseRuns(*flags.runs));
    SLUICE_RETURN_IF_ERROR(internal::InContext(
        timeline.KeepRuns(runs.first, runs.second), flags.trace));
  }
  if (flags.svg) {
    SLUICE_RETURN_IF_ERROR(CheckIsNotInput(*flags.svg, flags.trace));
    SLUICE_RETURN_IF_ERROR(WriteFile(*flags.svg, DrawTimeline(timeline)));
  }
  return Summarize(timeline);
}

}  // namespace

ExitCode Report(const ReportFlags& flags) {
  const absl::StatusOr<std::string> report = MakeReport(flags);
  if (!report.ok()) return Fail(ExitCode::kBadInput, report.status());
  std::cout << *report;
  return ExitCode::kSuccess;
}

}  // namespace sluice::tools
