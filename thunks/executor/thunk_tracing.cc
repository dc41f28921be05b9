#include "sluice/thunks/executor/thunk_tracing.h"

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/runtime/backend/tracing.h"

namespace sluice::internal {

absl::Status TraceThunk(const Thunk& thunk, const RunContext& run,
                        Stream& stream,
                        absl::FunctionRef<absl::Status()> enqueue) {
  const ThunkEffects effects = thunk.effects();
  if (effects.finishes != nullptr) return enqueue();
  SpanInfo info = {.kind = TraceKind::kCompute,
                   .name = thunk.info().name,
                   .stream = &stream,
                   .run = run.info().run_id};
  if (effects.starts != nullptr) {
    info.kind = TraceKind::kStart;
  } else if (effects.reads.size() == 1 && effects.writes.size() == 1) {
    // What reads one side of the link and writes the other is a transfer.
    const TraceKind kind = TraceKindOfCopy(effects.reads[0]->memory(),
                                           effects.writes[0]->memory());
    if (kind != TraceKind::kCopy) {
      info.kind = kind;
      info.bytes = effects.writes[0]->size();
    }
  }
  TraceSpan span(info);
  absl::Status status = enqueue();
  if (effects.starts != nullptr && status.ok()) {
    span.SetCall(effects.starts->NewestTraceCall(run.device(), info.run));
  }
  return status;
}

absl::Status TraceWait(const Thunk& thunk, const RunContext& run,
                       Stream& stream, const DeviceEvent& event,
                       absl::FunctionRef<absl::Status()> wait) {
  if (thunk.effects().finishes == nullptr) return wait();
  const TraceSpan span({.kind = TraceKind::kDone,
                        .name = thunk.info().name,
                        .stream = &stream,
                        .run = run.info().run_id,
                        .call = event.trace_call});
  return wait();
}

SpanInfo DescribeGraph(absl::Span<const Thunk* const> thunks,
                       const RunContext& run, Stream& stream) {
  return {.kind = TraceKind::kCompute,
          .name = absl::StrCat(thunks.front()->info().name, " to ",
                               thunks.back()->info().name, " (a graph of ",
                               thunks.size(), ")"),
          .stream = &stream,
          .run = run.info().run_id};
}

}  // namespace sluice::internal
