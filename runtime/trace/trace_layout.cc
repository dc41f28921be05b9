#include "sluice/runtime/trace/trace_layout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/runtime/trace/trace_log.h"

namespace sluice::internal {
namespace {

using Slice = TraceLayout::Slice;
using Point = TraceLayout::Point;

// A device's clock may gain or lose this fraction against the host's.
constexpr double kMaxDrift = 1e-4;

// Viewers parse times as floating point, and drop slices that then overlap. So
// slices, and the points inside them, keep this many nanoseconds apart.
constexpr int64_t kMargin = 4;

// A device's time, which is being moved to the host's clock.
struct Reading {
  int64_t device;
  double offset;  // The least that the host's clock can be ahead by then.
  int64_t* result;
};

void Align(std::vector<Reading>& readings) {
  std::ranges::sort(readings, {}, &Reading::device);
  const auto learn = [](Reading& reading, const Reading& neighbour) {
    const auto [first, last] = std::minmax(reading.device, neighbour.device);
    reading.offset =
        std::max(reading.offset, neighbour.offset - kMaxDrift * (last - first));
  };
  for (size_t i = 1; i < readings.size(); ++i) {
    learn(readings[i], readings[i - 1]);
  }
  for (size_t i = readings.size() - 1; i > 0; --i) {
    learn(readings[i - 1], readings[i]);
  }
  for (const Reading& reading : readings) {
    *reading.result = reading.device + static_cast<int64_t>(reading.offset);
  }
}

void AlignClocks(std::vector<Slice>& slices) {
  std::map<int, std::vector<Reading>> clocks;
  const auto add = [&](const TraceTime& time, int64_t& result) {
    if (time.clock == 0) return;
    clocks[time.clock].push_back(
        {time.device, static_cast<double>(result - time.device), &result});
  };
  for (Slice& slice : slices) {
    add(slice.event->begin, slice.begin);
    add(slice.event->end, slice.end);
  }
  for (auto& [clock, readings] : clocks) Align(readings);
}

void SortByBegin(std::vector<Slice>& slices) {
  std::ranges::stable_sort(slices, {}, &Slice::begin);
}

void ExtendDones(std::vector<Slice>& slices) {
  std::map<std::pair<int, int>, int64_t> busy_until;  // By track.
  std::map<uint64_t, int64_t> started;                // By call.
  for (Slice& slice : slices) {
    const TraceEvent& event = *slice.event;
    int64_t& idle_from = busy_until[{event.process, event.track}];
    if (event.kind == TraceKind::kStart && event.call != 0) {
      started[event.call] = slice.end;
    } else if (event.kind == TraceKind::kDone) {
      if (const auto start = started.extract(event.call)) {
        slice.begin =
            std::min(slice.begin, std::max(idle_from, start.mapped()));
      }
    }
    idle_from = std::max(idle_from, slice.end);
  }
}

void AssignRows(const TraceData& data, TraceLayout& layout) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Slice*>>
      tracks;
  for (Slice& slice : layout.slices) {
    tracks[{data.names[slice.event->process], data.names[slice.event->track]}]
        .push_back(&slice);
  }
  struct Lane {
    int64_t measured_end;
    int64_t drawn_end;
  };
  for (const auto& [names, slices] : tracks) {
    const size_t first_row = layout.rows.size();
    std::vector<Lane> lanes;
    for (Slice* slice : slices) {
      auto lane = std::ranges::find_if(lanes, [&](const Lane& other) {
        return other.measured_end <= slice->begin;
      });
      if (lane == lanes.end()) {
        layout.rows.push_back({slice->event->process, slice->event->track,
                               static_cast<int>(lanes.size())});
        lane = lanes.insert(lane, {0, -kMargin});
      }
      slice->row = first_row + (lane - lanes.begin());
      lane->measured_end = slice->end;
      slice->begin = std::max(slice->begin, lane->drawn_end + kMargin);
      slice->end = std::max(slice->end, slice->begin + 2 * kMargin);
      lane->drawn_end = slice->end;
    }
  }
}

// `steps` are the slices of one call, in the order of its arrow.
std::vector<Point> Connect(const std::vector<Slice>& slices,
                           const std::vector<size_t>& steps) {
  std::vector<Point> points = {{steps[0], slices[steps[0]].begin + kMargin}};
  for (const size_t step : steps) {
    const Slice& slice = slices[step];
    // A transfer in chunks is many slices.
    if (slice.event->kind == slices[points.back().slice].event->kind) continue;
    const int64_t latest = slice.end - kMargin;
    const int64_t time = std::max(
        slice.event->kind == TraceKind::kDone ? latest : slice.begin + kMargin,
        points.back().time + kMargin);
    if (time <= latest) points.push_back({step, time});
  }
  return points;
}

void DrawArrows(TraceLayout& layout) {
  std::map<uint64_t, std::vector<size_t>> calls;
  for (size_t i = 0; i < layout.slices.size(); ++i) {
    if (const uint64_t call = layout.slices[i].event->call) {
      calls[call].push_back(i);
    }
  }
  const auto kind = [&](size_t i) { return layout.slices[i].event->kind; };
  for (auto& [call, steps] : calls) {
    std::ranges::stable_sort(steps, {}, [&](size_t i) {
      return (kind(i) == TraceKind::kDone) - (kind(i) == TraceKind::kStart);
    });
    if (kind(steps.front()) != TraceKind::kStart) continue;
    // A receive's callback does not wait for the device to reach its Start.
    if (steps.size() > 1 && kind(steps[1]) == TraceKind::kHost &&
        steps[1] < steps[0]) {
      std::swap(steps[0], steps[1]);
    }
    std::vector<Point> points = Connect(layout.slices, steps);
    if (points.size() > 1) layout.arrows.push_back(std::move(points));
  }
}

}  // namespace

TraceLayout LayOutTrace(const TraceData& data) {
  TraceLayout layout;
  for (const TraceEvent& event : data.events) {
    if (!event.is_finished()) {
      ++layout.unfinished;
    } else if (event.kind == TraceKind::kCounter) {
      layout.samples.push_back(&event);
    } else {
      layout.slices.push_back({&event, event.begin.host - data.origin,
                               event.end.host - data.origin});
    }
  }
  std::ranges::stable_sort(layout.samples, {}, [](const TraceEvent* sample) {
    return sample->begin.host;
  });
  AlignClocks(layout.slices);
  SortByBegin(layout.slices);
  ExtendDones(layout.slices);
  SortByBegin(layout.slices);
  AssignRows(data, layout);
  SortByBegin(layout.slices);
  DrawArrows(layout);
  return layout;
}

}  // namespace sluice::internal
