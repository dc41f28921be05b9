#include "sluice/thunks/executor/finish_runs.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "sluice/runtime/base/host_order.h"
#include "sluice/thunks/executor/interruption.h"
#include "sluice/thunks/executor/run.h"

namespace sluice::internal {
namespace {

using Clock = std::chrono::steady_clock;

// A run that waits for a promise may have a callback on its way that will keep
// it. Such a run gets this long before it is cancelled.
constexpr absl::Duration kPromisePatience = absl::Seconds(1);

absl::Duration Since(Clock::time_point start) {
  return absl::FromChrono(Clock::now() - start);
}

// Every run waits for a promise. Those behind the ones that this cancels fail
// with their data, or go on.
void CancelStuck(const RunList& runs, bool out_of_patience) {
  for (const Ref<Run>& run : runs) {
    const bool is_idle = !run->completion().has_work_beside_dispatch();
    // The oldest can be behind another run only if that is another client's.
    const bool is_behind_stranger = run == runs.front() && is_idle;
    if (run->WaitsDirectlyForPromise()
            ? is_idle || out_of_patience
            : is_behind_stranger && out_of_patience) {
      run->completion().CancelForShutdown();
    }
  }
}

}  // namespace

void SayWhatIsAwaited(std::string_view what) {
  absl::FPrintF(stderr, "sluice: waiting for %s. Ctrl-C gives up.\n", what);
}

bool FinishRuns(const RunTracker& tracker,
                absl::FunctionRef<void()> when_all_failed) {
  const Clock::time_point start = Clock::now();
  Clock::time_point last_hope = start;
  bool has_spoken = false;
  bool has_settled = false;
  RunList runs = tracker.Snapshot();
  while (true) {
    const HostOrder::Scope waiting_orders_nothing;
    const bool is_closed = tracker.is_closed();
    if (is_closed) runs = tracker.Snapshot();
    if (runs.empty()) return true;
    std::erase_if(runs, [](const Ref<Run>& run) {
      return run->completion().usage_event()->IsKnownComplete();
    });
    if (runs.empty()) {
      // Those that have just ended are still letting go of their callbacks, and
      // may have started others.
      if (is_closed) absl::SleepFor(absl::Microseconds(50));
      continue;
    }
    if (!has_spoken && Since(start) >= kLongWait) {
      has_spoken = true;
      SayWhatIsAwaited(absl::StrCat(runs.size(), " unfinished run",
                                    runs.size() == 1 ? "" : "s", ", of which ",
                                    runs.front()->Describe()));
    }

    // The newest is awaited, so that a long queue needs few rounds.
    const auto newest_first = std::views::reverse(runs);
    const auto hopeful = std::ranges::find_if(
        newest_first,
        [](const auto& run) { return !run->completion().WaitsForPromise(); });
    if (hopeful != newest_first.end()) {
      last_hope = Clock::now();
      has_settled = false;
    } else if (!std::exchange(has_settled, true)) {
      // A callback of the run that ended last may be about to keep the promise.
      runs.front()->device().backend().Settle();
      continue;
    } else {
      CancelStuck(tracker.Snapshot(), Since(last_hope) >= kPromisePatience);
    }
    if (std::ranges::all_of(runs, &Run::aborted)) when_all_failed();
    const Run& awaited =
        *(hopeful != newest_first.end() ? *hopeful : runs.back());
    awaited.completion()
        .NextStepToItsEnd()
        ->Wait(InterruptionScope::kPeriod)
        .IgnoreError();
    if (InterruptionScope::IsInterrupted()) return false;
  }
}

}  // namespace sluice::internal
