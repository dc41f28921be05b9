#include "sluice/tools/cli/timeline_summary.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/tools/cli/scopes.h"
#include "sluice/tools/cli/timeline.h"

namespace sluice::tools {
namespace {

using Kind = Timeline::Kind;
using Slice = Timeline::Slice;

// The time during which any of some slices is active.
class Cover {
 public:
  // In the order of their beginnings.
  void Add(const Slice& slice) {
    if (pieces_.empty() || slice.begin > pieces_.back().end) {
      pieces_.push_back({slice.begin, slice.end, total()});
    } else {
      pieces_.back().end = std::max(pieces_.back().end, slice.end);
    }
  }

  double total() const {
    return pieces_.empty() ? 0 : Until(pieces_.back().end);
  }
  double Within(double begin, double end) const {
    return Until(end) - Until(begin);
  }
  double Within(const Cover& other) const {
    double sum = 0;
    for (const Piece& piece : other.pieces_) {
      sum += Within(piece.begin, piece.end);
    }
    return sum;
  }

 private:
  struct Piece {
    double begin;
    double end;
    double total_before;
  };

  double Until(double time) const {
    const auto next =
        std::ranges::upper_bound(pieces_, time, {}, &Piece::begin);
    if (next == pieces_.begin()) return 0;
    const Piece& piece = *(next - 1);
    return piece.total_before + (std::min(time, piece.end) - piece.begin);
  }

  std::vector<Piece> pieces_;
};

struct DeviceTimes {
  Cover busy;
  Cover upload;
  Cover download;
  Cover offload;
  std::vector<const Slice*> dones;
  std::vector<const Slice*> computations;
};

std::string Line(std::string_view label, std::string_view text) {
  return absl::StrFormat("%-16s%s\n", label, text);
}

std::string Share(double part, double whole) {
  return absl::StrFormat("%.1f%%", whole > 0 ? 100 * (part / whole) : 0);
}

std::string LongestWait(const DeviceTimes& device,
                        const std::map<uint64_t, const Slice*>& starts) {
  struct Waits {
    double total = 0;
    int64_t count = 0;
  };
  std::map<std::string, Waits> dones;
  for (const Slice* done : device.dones) {
    std::string name = absl::StrCat("'", done->name, "'");
    if (const auto start = starts.find(done->call);
        start != starts.end() && start->second->name != done->name) {
      absl::StrAppend(&name, ", the Done of '", start->second->name, "'");
    }
    Waits& waits = dones[name];
    waits.total +=
        done->end - done->begin - device.busy.Within(done->begin, done->end);
    ++waits.count;
  }
  const auto& [name, waits] = *std::ranges::max_element(
      dones, {}, [](const auto& entry) { return entry.second.total; });
  // Less would print as zero.
  if (waits.total < 0.05) return "none: the device never stood still at a Done";
  return absl::StrCat(name, ": ", FormatTime(waits.total), " in ", waits.count,
                      waits.count == 1 ? " call" : " calls");
}

std::string SlowestLines(const DeviceTimes& device) {
  constexpr size_t kMostScopes = 3;
  std::string text;
  for (const auto& [scope, microseconds, slices] :
       SlowestScopes(device.computations, kMostScopes)) {
    text +=
        Line(text.empty() ? "  slowest" : "",
             absl::StrCat("'", scope, "': ", FormatTime(microseconds), " in ",
                          slices, slices == 1 ? " thunk" : " thunks"));
  }
  return text;
}

// What to try next, by what kept the device from working.
std::string_view Advice(const DeviceTimes& device, const Cover& host,
                        double span) {
  double for_host = 0;
  double at_dones = 0;
  for (const Slice* done : device.dones) {
    const double idle =
        done->end - done->begin - device.busy.Within(done->begin, done->end);
    at_dones += idle;
    for_host += std::min(idle, host.Within(done->begin, done->end));
  }
  if (at_dones > span / 10) {
    return for_host > at_dones / 2
               ? "The device waits for the host. Try smaller buckets, more "
                 "host threads, or offload.fit, which places the update."
               : "The device waits for copies. Try a larger batch, fetching "
                 "further ahead, or offload.fit with more device_memory.";
  }
  if (device.busy.total() < span / 2) {
    return "The device is mostly idle. Leave set-up out with --runs, or give "
           "each run more work.";
  }
  return std::ranges::any_of(device.computations,
                             [](const Slice* s) { return IsGraph(s->name); })
             ? "The device is the limit. Trace with SLUICE_GRAPHS=0 to see "
               "which scopes its graphs spend the time in."
             : "The device is the limit. Start with its slowest scope; "
               "jax.named_scope divides one further.";
}

}  // namespace

std::string Summarize(const Timeline& timeline) {
  std::string text;
  for (const std::string& caveat : timeline.Caveats()) text += caveat + "\n";
  if (timeline.slices.empty()) return text + "The trace holds no work.\n";

  const std::map<uint64_t, const Slice*> starts = timeline.Starts();
  std::map<uint64_t, DeviceTimes> devices;
  Cover host;
  for (const Slice& slice : timeline.slices) {
    const uint64_t process = slice.track.first;
    if (const auto start = starts.find(slice.call);
        start != starts.end() && slice.kind != Kind::kStart &&
        slice.kind != Kind::kDone && slice.kind != Kind::kCopy) {
      devices[start->second->track.first].offload.Add(slice);
    }
    if (timeline.processes.at(process) == "host") {
      host.Add(slice);
      continue;
    }
    DeviceTimes& device = devices[process];
    if (slice.kind == Kind::kUpload) {
      device.upload.Add(slice);
    } else if (slice.kind == Kind::kDownload) {
      device.download.Add(slice);
    } else if (slice.kind == Kind::kDone) {
      device.dones.push_back(&slice);
    } else if (slice.kind != Kind::kStart) {
      device.busy.Add(slice);
      device.computations.push_back(&slice);
    }
  }

  const double span = timeline.end - timeline.begin;
  const auto busy = [span](const Cover& cover) {
    return absl::StrCat(Share(cover.total(), span), " busy (",
                        FormatTime(cover.total()), ")");
  };
  text += Line("span", FormatTime(span));
  text += Line("host", busy(host));
  for (const auto& [process, device] : devices) {
    absl::StrAppend(&text, timeline.processes.at(process), "\n",
                    Line("  device", busy(device.busy)),
                    Line("  upload", busy(device.upload)),
                    Line("  download", busy(device.download)));
    if (const double offload = device.offload.total(); offload > 0) {
      const double hidden = device.busy.Within(device.offload);
      text += Line("  offload", absl::StrCat(Share(hidden, offload),
                                             " hidden (", FormatTime(hidden),
                                             " of ", FormatTime(offload), ")"));
    }
    if (!device.dones.empty()) {
      text += Line("  longest wait", LongestWait(device, starts));
    }
    text += SlowestLines(device);
    // The host's own device works only when it is called.
    if (!device.computations.empty() &&
        !timeline.processes.at(process).starts_with("host:")) {
      text += Line("  next", Advice(device, host, span));
    }
  }
  return text;
}

}  // namespace sluice::tools
