// Lets a language binding answer a signal while the runtime holds its thread.

#ifndef SLUICE_THUNKS_EXECUTOR_INTERRUPTION_H_
#define SLUICE_THUNKS_EXECUTOR_INTERRUPTION_H_

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace sluice::internal {

// While it exists, this thread's waits for runs ask `interrupted` about once a
// period, with no lock held. If it says yes, a call that back-pressure holds
// fails without having done anything, a wait for all runs gives up, and a
// blocking run is cancelled.
class InterruptionScope {
 public:
  static constexpr absl::Duration kPeriod = absl::Milliseconds(20);

  explicit InterruptionScope(absl::FunctionRef<bool()> interrupted);
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope();

  // These ask about the calling thread's innermost scope.
  static bool IsActive();
  static bool IsInterrupted();

 private:
  const absl::FunctionRef<bool()> interrupted_;
  const InterruptionScope* const outer_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_INTERRUPTION_H_
