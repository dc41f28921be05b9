// `sluice predict`

#include "sluice/thunks/timing/predict.h"

#include <iostream>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/thunks/timing/machine.h"
#include "sluice/tools/cli/commands.h"
#include "sluice/tools/cli/files.h"
#include "sluice/tools/cli/job.h"
#include "sluice/tools/cli/json.h"
#include "sluice/tools/cli/prediction_report.h"
#include "sluice/tools/cli/timeline_svg.h"

namespace sluice::tools {
namespace {

absl::StatusOr<PredictionReport> MakePrediction(const PredictFlags& flags) {
  SLUICE_ASSIGN_OR_RETURN(Machine machine, LoadMachine(flags.machine));
  SLUICE_ASSIGN_OR_RETURN(const Job job, Job::Read({.program = flags.program}));
  SLUICE_ASSIGN_OR_RETURN(
      Prediction prediction,
      sluice::Predict(job.program, machine,
                      {.trips = flags.trips, .timeline = true}));
  PredictionReport report = {job.program, std::move(machine),
                             std::move(prediction)};
  if (flags.svg) {
    SLUICE_RETURN_IF_ERROR(CheckIsNotInput(*flags.svg, flags.program));
    SLUICE_RETURN_IF_ERROR(CheckIsNotInput(*flags.svg, flags.machine));
    SLUICE_RETURN_IF_ERROR(
        WriteFile(*flags.svg, DrawTimeline(report.ToTimeline())));
  }
  return report;
}

}  // namespace

ExitCode Predict(const PredictFlags& flags) {
  const absl::StatusOr<PredictionReport> report = MakePrediction(flags);
  if (!report.ok()) return Refuse(report.status(), flags.json);
  std::cout << (flags.json ? ToJson(*report) : report->ToString());
  return ExitCode::kSuccess;
}

}  // namespace sluice::tools
