// The command's JSON forms, which docs/cli.md describes. Scripts depend on
// them, so keys are only ever added.

#ifndef SLUICE_TOOLS_CLI_JSON_H_
#define SLUICE_TOOLS_CLI_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/client/check/report.h"
#include "sluice/tools/bench/measurement.h"
#include "sluice/tools/cli/prediction_report.h"
#include "sluice/tools/cli/profile_report.h"

namespace sluice::tools {

std::string ToJson(const check::Report& report, std::string_view program);
std::string ToJson(const ProfileReport& report);
std::string ToJson(const PredictionReport& report);
std::string ErrorToJson(const absl::Status& error);

std::string ToJson(absl::Span<const Measurement> rows);

}  // namespace sluice::tools

#endif  // SLUICE_TOOLS_CLI_JSON_H_
