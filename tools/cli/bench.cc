// `sluice bench`

#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "sluice/client/client.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/tools/bench/benchmarks.h"
#include "sluice/tools/bench/machine_profile.h"
#include "sluice/tools/bench/measurement.h"
#include "sluice/tools/cli/commands.h"
#include "sluice/tools/cli/files.h"
#include "sluice/tools/cli/json.h"

namespace sluice::tools {
namespace {

constexpr std::string_view kSimulatorCaveat =
    "These timings are the simulator's, and predict nothing about a GPU.";

void PrintTable(const Client& client, const std::vector<Measurement>& rows) {
  const Device& device = *client.devices()[0];
  std::cout << absl::StrFormat("%s  %s\n\n%-20s %12s %12s %8s  %s\n",
                               device.name(), device.description(), "name",
                               "value", "baseline", "ratio", "the baseline is");
  for (const Measurement& row : rows) {
    std::cout << absl::StrFormat("%-20s %9.2f %s %9.2f %s %8.2f  %s\n",
                                 row.name, row.value / row.unit.seconds,
                                 row.unit.name, row.baseline / row.unit.seconds,
                                 row.unit.name, row.ratio(), row.baseline_is);
  }
  std::set<std::string_view> printed = {""};
  for (const Measurement& row : rows) {
    if (printed.insert(row.note).second) std::cout << "\n" << row.note << "\n";
  }
}

// The file is written only once there is a profile to put in it.
ExitCode SaveMachine(const Client& client, const std::string& path, bool json) {
  const std::filesystem::path folder =
      std::filesystem::path(path).parent_path();
  std::error_code ignored;
  if (path.empty() || std::filesystem::is_directory(path, ignored) ||
      !(folder.empty() || std::filesystem::is_directory(folder, ignored))) {
    return Fail(
        ExitCode::kBadInput,
        internal::InvalidArgument(
            "--save-machine needs a file in a folder that exists, not '", path,
            "'"));
  }
  const absl::StatusOr<Machine> machine = MeasureMachine(client);
  if (!machine.ok()) {
    return Fail(ExitCode::kFailure,
                internal::InContext(machine.status(), "measuring the machine"));
  }
  const std::string profile = MachineToJson(*machine);
  std::cout << profile;
  if (const absl::Status saved = WriteFile(path, profile); !saved.ok()) {
    return Fail(ExitCode::kBadInput, saved);
  }
  if (!json) std::cout << "Saved as " << path << ", for `sluice predict`.\n";
  return ExitCode::kSuccess;
}

}  // namespace

ExitCode Bench(const BenchFlags& flags) {
  const auto client = CreateClient(flags.backend);
  if (!client.ok()) return Fail(ExitCode::kBadInput, client.status());
  if (flags.save_machine)
    return SaveMachine(**client, *flags.save_machine, flags.json);
  const BackendKind backend = (*client)->backend();

  std::vector<Measurement> rows;
  for (const auto& [name, measure] : kBenchmarks) {
    const absl::StatusOr<Measurement> row = measure(backend);
    if (!row.ok()) {
      return Fail(ExitCode::kFailure, internal::InContext(row.status(), name));
    }
    rows.emplace_back(*row).name = name;
    if (backend == BackendKind::kSim) rows.back().note = kSimulatorCaveat;
  }

  if (flags.json) {
    std::cout << ToJson(rows);
  } else {
    PrintTable(**client, rows);
  }
  return ExitCode::kSuccess;
}

}  // namespace sluice::tools
