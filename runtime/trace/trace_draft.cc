#include "sluice/runtime/trace/trace_draft.h"

#include <cstdint>
#include <deque>
#include <set>
#include <utility>
#include <vector>

#include "sluice/runtime/trace/trace_layout.h"

namespace sluice::internal {
namespace {

// A Done reaches back to its Start, or to the previous slice of its track. So
// each track's last slice is kept, and each Start that has no Done yet.
std::deque<TraceEvent> StillNeeded(const std::deque<TraceEvent>& events) {
  std::set<std::pair<int, int>> tracks;
  std::set<uint64_t> done_calls;
  std::deque<TraceEvent> needed;
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    if (event->kind == TraceKind::kCounter) continue;
    if (event->kind == TraceKind::kDone) done_calls.insert(event->call);
    if (tracks.emplace(event->process, event->track).second ||
        (event->kind == TraceKind::kStart && event->call != 0 &&
         !done_calls.contains(event->call))) {
      needed.push_front(*event);
    }
  }
  return needed;
}

}  // namespace

void TraceDraft::Extend(TraceLog& log) {
  std::set<const TraceEvent*> written;
  for (const TraceEvent& event : batch_.events) written.insert(&event);
  log.TakeFinished(batch_);
  if (batch_.events.size() == written.size()) return;

  TraceLayout layout = LayOutTrace(batch_);
  std::erase_if(layout.slices, [&](const TraceLayout::Slice& slice) {
    return written.contains(slice.event);
  });
  writer_.WriteEvents(batch_, layout);
  batch_.events = StillNeeded(batch_.events);
}

}  // namespace sluice::internal
