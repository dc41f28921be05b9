// A trace file, as `sluice report` sees it. Times are in microseconds, and all
// names are printable.

#ifndef SLUICE_TOOLS_CLI_TIMELINE_H_
#define SLUICE_TOOLS_CLI_TIMELINE_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/tracing.h"

namespace sluice::tools {

struct Timeline {
  using Kind = internal::TraceKind;
  using Track = std::pair<uint64_t, uint64_t>;  // The process and the thread.

  struct Slice {
    Kind kind;
    std::string name;
    Track track;
    double begin;
    double end;
    uint64_t run;  // These two are 0 for none.
    uint64_t call;
  };

  struct Sample {
    double time;
    double bytes;
  };

  // Errors name the file, and the event at fault.
  static absl::StatusOr<Timeline> Read(const std::string& path);

  // Cuts the timeline down to the time in which those runs were active.
  absl::Status KeepRuns(uint64_t first, uint64_t last);

  // By call.
  std::map<uint64_t, const Slice*> Starts() const;

  // What a reader must know before trusting the rest, a sentence each.
  std::vector<std::string> Caveats() const;

  // Every slice's and counter's process is here, and every slice's track.
  std::map<uint64_t, std::string> processes;
  std::map<Track, std::string> tracks;

  std::vector<Slice> slices;  // By their beginnings.
  // By process and name, and in time order.
  std::map<std::pair<uint64_t, std::string>, std::vector<Sample>> counters;
  double begin = 0;  // The slices lie between these.
  double end = 0;

  std::string origin;  // A sentence, if it is not the record of a run.
  bool real_timing = true;
  bool cut_short = false;  // The file ends before the trace does.
  uint64_t dropped = 0;
  uint64_t unfinished = 0;
};

// For instance "1.25 ms".
std::string FormatTime(double microseconds);

}  // namespace sluice::tools

#endif  // SLUICE_TOOLS_CLI_TIMELINE_H_
