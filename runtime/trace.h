// Records a timeline of all clients in the process, as Chrome trace JSON.
//
// Perfetto opens the file, and `sluice report` sums it up. SLUICE_TRACE=FILE
// does the same with no code, from the first client until the process exits.
// docs/timelines.md says what a trace holds.
//
// The caller owns a Trace. It is thread-safe, and may outlive any client.

#ifndef SLUICE_RUNTIME_TRACE_H_
#define SLUICE_RUNTIME_TRACE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace sluice {

struct TraceOptions {
  // Bounds the memory of a trace. Later events are dropped, and the trace says
  // how many. At least 1.
  size_t max_events = 500'000;
};

class Trace {
 public:
  // Creates the file, or empties it, and starts recording. The file grows with
  // the trace, so a process that is killed leaves all but its last moments. A
  // process has one trace at a time: FAILED_PRECONDITION if another is active.
  static absl::StatusOr<std::unique_ptr<Trace>> Start(
      std::string path, const TraceOptions& options = {});

  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();  // Finishes, and logs a failure that Finish has not returned.

  // Stops recording and completes the file. It does not wait for runs: work
  // that is still in flight is left out, so await the results first. Later
  // calls return the same status.
  absl::Status Finish();

 private:
  struct State;

  explicit Trace(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

namespace internal {

// Starts the trace that SLUICE_TRACE asks for, unless it has been started or
// another is active. It is written when the process exits.
absl::Status StartTraceFromEnvironment();

}  // namespace internal
}  // namespace sluice

#endif  // SLUICE_RUNTIME_TRACE_H_
