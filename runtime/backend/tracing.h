// How the runtime reports its work to the active trace, if there is one.
//
// Each place that reports tests Tracing() once, and does nothing more while it
// is false. Everything here may be called from any thread, and none of it
// fails: what cannot be recorded is counted in the trace.

#ifndef SLUICE_RUNTIME_BACKEND_TRACING_H_
#define SLUICE_RUNTIME_BACKEND_TRACING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/trace/trace_log.h"

namespace sluice {

class MemorySpace;

namespace internal {

class Backend;
class Stream;
struct CopyOp;
struct Transfer;

TraceKind TraceKindOfCopy(MemoryKind from, MemoryKind to);

struct SpanInfo {
  TraceKind kind;
  std::string name;
  Stream* stream = nullptr;  // Null for work of the calling thread.
  std::string_view track;    // By default, the stream's or the thread's name.
  uint64_t run = 0;
  uint64_t call = 0;  // From NewTraceCall.
  uint64_t bytes = 0;
};

// One of a transfer's copies, or a piece of one.
SpanInfo DescribeCopy(const Transfer& transfer, const CopyOp& copy,
                      Stream& stream);

// A slice of the timeline: the work that this thread does, or enqueues on the
// stream, while the span exists. The stream must not be capturing a graph.
class TraceSpan {
 public:
  explicit TraceSpan(const SpanInfo& info);
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan();

  void SetCall(uint64_t call);

  // A profiler's nested ranges, which get the name of each span too.
  struct Ranges {
    void (*push)(const char* name);
    void (*pop)();
  };
  static void SetRanges(const Ranges& ranges);  // Kept by address.

 private:
  const std::shared_ptr<TraceLog> log_;
  Stream* const stream_;
  const Ranges* const ranges_;
  std::optional<size_t> slot_;  // Empty if the span is not recorded.
};

// Calls `work`. Only while tracing, it first asks `describe` for a SpanInfo.
template <typename Describe, typename Work>
auto Traced(Describe describe, Work work) {
  if (!Tracing()) [[likely]]
    return work();
  const TraceSpan span(describe());
  return work();
}

// A number for the slices of one call, from its Start to its Done. Never 0.
uint64_t NewTraceCall();

// These sample the bytes in use. The caller holds no lock.
void TraceMemory(const MemorySpace& space);
void TraceStaging(Backend& backend);

}  // namespace internal
}  // namespace sluice

#endif  // SLUICE_RUNTIME_BACKEND_TRACING_H_
