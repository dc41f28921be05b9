// `sluice check`

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/client/client.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/tools/cli/channels.h"
#include "sluice/tools/cli/check_report.h"
#include "sluice/tools/cli/commands.h"
#include "sluice/tools/cli/job.h"
#include "sluice/tools/cli/json.h"
#include "sluice/tools/cli/survey.h"
#include "sluice/tools/cli/values.h"

namespace sluice::tools {
namespace {

using internal::InContext;

// What was sent, in program order, and then the results.
using Outputs = std::vector<Output>;

class Checker {
 public:
  Checker(const Job& job, const Survey& survey, int64_t max_steps)
      : job_(job),
        survey_(survey),
        max_steps_(max_steps),
        report_{.program = job.flags.program, .steps = survey.steps} {}

  const CheckReport& report() const { return report_; }

  absl::Status TryNextSeed() {
    const uint64_t seed = report_.seeds_run++;
    SLUICE_ASSIGN_OR_RETURN(const auto simulator,
                            sim::Simulator::Create({.seed = seed}));
    const Trial trial = Try({.simulator = simulator});
    // The client is gone by now, so these include leaks.
    report_.findings = simulator->findings();
    for (const std::string& thunk : simulator->skipped_kernels()) {
      NoteSkipped(thunk);
    }
    if (!report_.findings.empty()) return absl::OkStatus();
    if (absl::IsOutOfRange(trial.status) &&
        !report_.kernels_without_host_form.empty()) {
      // The kernel that would end the loop may be one of those that did not
      // run.
      return absl::OkStatus();
    }
    SLUICE_RETURN_IF_ERROR(trial.status);

    // The CPU backend checks nothing, so it gets only a program found clean.
    if (seed == 0) SLUICE_RETURN_IF_ERROR(RunOnCpu());
    if (!report_.not_compared_because) Compare(trial.outputs, seed);
    return absl::OkStatus();
  }

 private:
  struct Trial {
    absl::Status status;
    bool loaded = false;
    Outputs outputs;
  };

  Trial Try(const ClientOptions& options) const {
    Trial trial;
    trial.status = [&] {
      SLUICE_ASSIGN_OR_RETURN(const auto client, Client::Create(options));
      SLUICE_ASSIGN_OR_RETURN(const auto executable,
                              job_.Load(*client, {.step_limit = max_steps_}));
      trial.loaded = true;
      const auto results = job_.Execute(*client, *executable,
                                        ServeChannels(survey_, trial.outputs));
      SLUICE_RETURN_IF_ERROR(InContext(results.status(), report_.program,
                                       ": the run failed on ",
                                       BackendName(client->backend())));
      for (size_t i = 0; const Program::Port& port : job_.program.results()) {
        trial.outputs.push_back(
            {"result '" + port.name + "'", (*results)[i++]});
      }
      return absl::OkStatus();
    }();
    return trial;
  }

  void NoteSkipped(const std::string& thunk) {
    const bool unique = survey_.kernels.count(thunk) == 1;
    report_.kernels_without_host_form.insert(
        unique ? survey_.kernels.find(thunk)->second : thunk);
    report_.not_compared_because = "the CPU backend cannot run the program";
  }

  absl::Status RunOnCpu() {
    if (report_.not_compared_because) return absl::OkStatus();
    Trial trial = Try({.backend = BackendKind::kCpu, .device_count = 1});
    if (!trial.loaded) {
      // A kernel with no host form is in the program, but is never launched.
      report_.not_compared_because = trial.status.message();
      return absl::OkStatus();
    }
    expected_ = std::move(trial.outputs);
    return trial.status;
  }

  void Compare(const Outputs& outputs, uint64_t seed) {
    report_.values_compared = true;
    if (!std::ranges::equal(outputs, expected_, {}, &Output::name,
                            &Output::name)) {
      report_.mismatches.push_back(
          {"the sequence of sends", "the two took different paths", seed});
      return;
    }
    for (size_t i = 0; const auto& [name, value] : outputs) {
      if (auto difference =
              DescribeDifference(value, expected_.at(i++).value)) {
        report_.mismatches.push_back({name, *std::move(difference), seed});
      }
    }
  }

  const Job& job_;
  const Survey& survey_;
  const int64_t max_steps_;
  CheckReport report_;
  Outputs expected_;
};

absl::Status CheckSteps(const Survey& survey, const CheckFlags& flags) {
  if (std::cmp_less_equal(survey.steps, flags.max_steps)) {
    return absl::OkStatus();
  }
  const bool saturated = survey.steps == std::numeric_limits<uint64_t>::max();
  return internal::InvalidArgument(
      flags.job.program, ": a run executes ", saturated ? "at least " : "",
      survey.steps, " thunks, and the limit is ", flags.max_steps,
      "; lower its loops' trip counts, or raise --max-steps");
}

absl::StatusOr<CheckReport> RunCheck(const CheckFlags& flags) {
  SLUICE_ASSIGN_OR_RETURN(Job job, Job::Read(flags.job));
  const Survey survey = Survey::Of(job.program);
  SLUICE_RETURN_IF_ERROR(CheckSteps(survey, flags));
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    if (job.inputs[i]) continue;
    const Program::Port& port = job.program.parameters()[i];
    absl::StatusOr<Literal> values = GenerateValues(port.shape, /*seed=*/i);
    SLUICE_RETURN_IF_ERROR(InContext(values.status(), flags.job.program,
                                     ": parameter '", port.name, "'"));
    job.inputs[i] = *std::move(values);
  }
  Checker checker(job, survey, flags.max_steps);
  for (int i = 0; i < flags.seeds && checker.report().clean(); ++i) {
    SLUICE_RETURN_IF_ERROR(checker.TryNextSeed());
  }
  return checker.report();
}

}  // namespace

ExitCode RefuseCheck(const absl::Status& error, bool json) {
  if (json) std::cout << CheckErrorToJson(error);
  return Fail(ExitCode::kBadInput, error);
}

ExitCode Check(const CheckFlags& flags) {
  SilenceWarnings();
  const absl::StatusOr<CheckReport> report = RunCheck(flags);
  if (!report.ok()) return RefuseCheck(report.status(), flags.json);
  std::cout << (flags.json ? ToJson(*report) : report->ToString());
  return report->clean() ? ExitCode::kSuccess : ExitCode::kFailure;
}

}  // namespace sluice::tools
