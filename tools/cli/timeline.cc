#include "sluice/tools/cli/timeline.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::tools {

absl::Status Timeline::KeepRuns(uint64_t first, uint64_t last) {
  double from = end;
  double to = -1;
  uint64_t lowest = std::numeric_limits<uint64_t>::max();
  uint64_t highest = 0;
  for (const Slice& slice : slices) {
    if (slice.run == 0) continue;
    lowest = std::min(lowest, slice.run);
    highest = std::max(highest, slice.run);
    if (slice.run < first || slice.run > last) continue;
    from = std::min(from, slice.begin);
    to = std::max(to, slice.end);
  }
  if (highest == 0) return internal::InvalidArgument("it holds no runs");
  if (to < 0) {
    return internal::InvalidArgument(
        "it holds none of those runs; its first is ", lowest, " and its last ",
        highest);
  }
  begin = from;
  end = to;
  // A Start says whose offload the later slices of its call are.
  std::erase_if(slices, [&](const Slice& slice) {
    return slice.begin > end ||
           (slice.end < begin && slice.kind != Kind::kStart);
  });
  for (Slice& slice : slices) {
    slice.begin = std::clamp(slice.begin, begin, end);
    slice.end = std::clamp(slice.end, begin, end);
  }
  return absl::OkStatus();
}

std::map<uint64_t, const Timeline::Slice*> Timeline::Starts() const {
  std::map<uint64_t, const Slice*> starts;
  for (const Slice& slice : slices) {
    if (slice.kind == Kind::kStart && slice.call != 0) {
      starts[slice.call] = &slice;
    }
  }
  return starts;
}

std::vector<std::string> Timeline::Caveats() const {
  std::vector<std::string> caveats;
  if (!origin.empty()) caveats.push_back(origin);
  if (!real_timing) {
    caveats.emplace_back(
        "This trace is from the simulator, and carries no real timing.");
  }
  if (cut_short) {
    caveats.emplace_back(
        "The trace was cut short, and lacks the work that was last in flight.");
  }
  if (dropped > 0) {
    caveats.push_back(absl::StrCat(
        "The trace was full, and ends early. Events dropped: ", dropped, "."));
  }
  if (unfinished > 0) {
    caveats.push_back(absl::StrCat(
        "Events left out, as unfinished or untimed: ", unfinished, "."));
  }
  return caveats;
}

std::string FormatTime(double microseconds) {
  if (microseconds < 1e3) return absl::StrFormat("%.1f us", microseconds);
  if (microseconds < 1e6) return absl::StrFormat("%.2f ms", microseconds / 1e3);
  return absl::StrFormat("%.2f s", microseconds / 1e6);
}

}  // namespace sluice::tools
