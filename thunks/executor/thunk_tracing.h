// How a run's steps appear in a trace. These are called only while tracing, by
// the thread that does the work.

#ifndef SLUICE_THUNKS_EXECUTOR_THUNK_TRACING_H_
#define SLUICE_THUNKS_EXECUTOR_THUNK_TRACING_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/device_event.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/thunk.h"

namespace sluice::internal {

// Calls `enqueue`, which executes the thunk. A Done gets no slice here.
absl::Status TraceThunk(const Thunk& thunk, const RunContext& run,
                        Stream& stream,
                        absl::FunctionRef<absl::Status()> enqueue);

// Calls `wait`, which makes the stream wait for the event that the thunk asked
// to continue after. For a Done, that is its slice.
absl::Status TraceWait(const Thunk& thunk, const RunContext& run,
                       Stream& stream, const DeviceEvent& event,
                       absl::FunctionRef<absl::Status()> wait);

// A graph is one slice.
SpanInfo DescribeGraph(absl::Span<const Thunk* const> thunks,
                       const RunContext& run, Stream& stream);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_THUNK_TRACING_H_
