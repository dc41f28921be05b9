#include "sluice/tools/cli/commands.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <memory>

#include "absl/base/log_severity.h"
#include "absl/cleanup/cleanup.h"
#include "absl/log/globals.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/client/client.h"
#include "sluice/tools/cli/json.h"

namespace sluice::tools {

ExitCode Fail(ExitCode code, const absl::Status& error) {
  std::cerr << "sluice: " << error.message() << "\n";
  return code;
}

ExitCode Refuse(const absl::Status& error, bool json) {
  if (json) std::cout << ErrorToJson(error);
  return Fail(ExitCode::kBadInput, error);
}

void KeepingStdoutClean(bool clean, absl::FunctionRef<void()> work) {
  const int saved = clean ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : -1;
  if (saved >= 0) dup2(STDERR_FILENO, STDOUT_FILENO);
  const absl::Cleanup restore = [saved] {
    if (saved < 0) return;
    std::fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
  };
  work();
}

void SilenceWarnings() {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
}

absl::StatusOr<std::unique_ptr<Client>> CreateClient(const BackendFlag& backend,
                                                     ClientOptions options) {
  if (backend) {
    SLUICE_ASSIGN_OR_RETURN(options.backend, ParseBackend(*backend));
  }
  return Client::Create(options);
}

}  // namespace sluice::tools
