#include "sluice/thunks/execution.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/base/fork.h"
#include "sluice/thunks/executor/run.h"

namespace sluice {

Execution::Execution(Ref<internal::Run> run) : run_(std::move(run)) {}
Execution::Execution(const Execution&) = default;
Execution& Execution::operator=(const Execution&) = default;
Execution::Execution(Execution&&) noexcept = default;
Execution& Execution::operator=(Execution&&) noexcept = default;
Execution::~Execution() = default;

uint64_t Execution::run_id() const { return run_->info().run_id; }

Future<> Execution::GetReadyFuture() const {
  return run_->completion().definition_event()->GetReadyFuture();
}

DeviceEvent& Execution::usage_event() const {
  return *run_->completion().usage_event();
}

void Execution::Cancel() const {
  if (run_->inherited()) return;
  run_->completion().Abort(absl::CancelledError(
      absl::StrCat(run_->completion().RunName(), " was cancelled")));
}

std::string Execution::Describe() const {
  if (run_->inherited()) {
    return std::string(internal::InheritedHandleError().message());
  }
  return run_->Describe();
}

}  // namespace sluice
