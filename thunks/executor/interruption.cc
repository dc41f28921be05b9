#include "sluice/thunks/executor/interruption.h"

#include <utility>

#include "absl/functional/function_ref.h"

namespace sluice::internal {
namespace {

constinit thread_local const InterruptionScope* innermost = nullptr;

}  // namespace

InterruptionScope::InterruptionScope(absl::FunctionRef<bool()> interrupted)
    : interrupted_(interrupted), outer_(std::exchange(innermost, this)) {}

InterruptionScope::~InterruptionScope() { innermost = outer_; }

bool InterruptionScope::IsActive() { return innermost != nullptr; }

bool InterruptionScope::IsInterrupted() {
  return IsActive() && innermost->interrupted_();
}

}  // namespace sluice::internal
