// Waits for a client's runs, as it shuts down or the process exits.

#ifndef SLUICE_THUNKS_EXECUTOR_FINISH_RUNS_H_
#define SLUICE_THUNKS_EXECUTOR_FINISH_RUNS_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "sluice/thunks/executor/run_tracker.h"

namespace sluice::internal {

// A wait at shutdown that lasts this long says what it is for.
inline constexpr absl::Duration kLongWait = absl::Seconds(3);
void SayWhatIsAwaited(std::string_view what);

// Lets every run finish that can. Once all the others have, it cancels those
// that wait for a promise, since nobody may be left to keep it. A host function
// is always left to return. Unless the tracker is closed, it does not wait for
// runs that are added meanwhile.
//
// `when_all_failed` is called whenever only failed runs remain, so that the
// caller can end the nested programs in which their host functions may be.
//
// Returns false if an InterruptionScope ended the wait. Not from inside the
// runtime or a callback.
bool FinishRuns(const RunTracker& tracker,
                absl::FunctionRef<void()> when_all_failed);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_FINISH_RUNS_H_
