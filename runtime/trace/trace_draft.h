// The text of a trace while it is still being recorded.
//
// A draft is what a killed process leaves behind. It lays out each batch of
// events nearly on its own, so it has no arrows, and it never ends its list of
// events. A trace that is finished replaces it. One thread at a time uses it.

#ifndef SLUICE_RUNTIME_TRACE_TRACE_DRAFT_H_
#define SLUICE_RUNTIME_TRACE_TRACE_DRAFT_H_

#include <utility>

#include "sluice/runtime/trace/trace_json.h"
#include "sluice/runtime/trace/trace_log.h"

namespace sluice::internal {

class TraceDraft {
 public:
  explicit TraceDraft(TraceSink sink) : writer_(std::move(sink)) {}

  // Writes the events that have finished since the last call.
  void Extend(TraceLog& log);

 private:
  TraceJsonWriter writer_;

  // Between calls, the written events that the layout of later ones depends on.
  TraceData batch_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_TRACE_TRACE_DRAFT_H_
