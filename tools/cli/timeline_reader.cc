// Timeline::Read. Events are taken as they are parsed, since a trace's JSON
// tree would be many times the size of the file.

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/printable.h"
#include "sluice/runtime/trace/trace_log.h"
#include "sluice/tools/cli/timeline.h"

namespace sluice::tools {
namespace {

using internal::InContext;
using internal::InvalidArgument;
using internal::Printable;
using Json = nlohmann::json;

constexpr int kMaxDepth = 32;
constexpr double kMaxMicroseconds = 1e15;  // Thirty years.
constexpr size_t kMaxQuotedBytes = 200;

// Reads an object's members, and keeps the first complaint.
class Members {
 public:
  Members(const Json& object, absl::Status& status)
      : object_(object), status_(status) {}

  bool Has(const char* key) const { return object_.contains(key); }

  Members Object(const char* key) const {
    const Json* value = Find(key, &Json::is_object, "an object");
    return {value ? *value : object_, status_};
  }
  std::string Text(const char* key) const {
    const Json* value = Find(key, &Json::is_string, "a string");
    return value ? Printable(value->get_ref<const std::string&>()) : "";
  }
  uint64_t Count(const char* key) const {
    const Json* value = Find(key, &Json::is_number_unsigned, "a whole number");
    return value ? value->get<uint64_t>() : 0;
  }
  bool Flag(const char* key) const {
    const Json* value = Find(key, &Json::is_boolean, "true or false");
    return value != nullptr && value->get<bool>();
  }
  double Time(const char* key) const {
    const Json* value = Find(key, &Json::is_number, "a number");
    const double time = value ? value->get<double>() : 0;
    if (time < 0 || time > kMaxMicroseconds) {
      status_.Update(InvalidArgument("\"", key, "\" is ", time,
                                     ", which is out of range"));
    }
    return time;
  }

 private:
  const Json* Find(const char* key, bool (Json::*has_type)() const,
                   std::string_view type) const {
    const auto found = object_.find(key);
    if (found != object_.end() && ((*found).*has_type)()) return &*found;
    status_.Update(InvalidArgument("\"", key, "\" must be ", type));
    return nullptr;
  }

  const Json& object_;
  absl::Status& status_;
};

absl::StatusOr<Timeline::Kind> ParseKind(std::string_view category) {
  for (int i = 0; i < static_cast<int>(Timeline::Kind::kCounter); ++i) {
    const auto kind = static_cast<Timeline::Kind>(i);
    if (TraceKindName(kind) == category) return kind;
  }
  return InvalidArgument("the category '", category.substr(0, kMaxQuotedBytes),
                         "' is unknown");
}

absl::Status AddEvent(const Json& json, Timeline& timeline) {
  if (!json.is_object()) return InvalidArgument("it must be an object");
  absl::Status status;
  const Members event(json, status);
  const std::string phase = event.Text("ph");
  if (phase != "X" && phase != "C" && phase != "M") return status;
  std::string name = event.Text("name");
  const uint64_t process = event.Count("pid");
  const Members args = event.Object("args");
  if (phase == "X") {
    const std::string category = event.Text("cat");
    SLUICE_RETURN_IF_ERROR(status);
    SLUICE_ASSIGN_OR_RETURN(const Timeline::Kind kind, ParseKind(category));
    const double begin = event.Time("ts");
    timeline.slices.push_back(
        {.kind = kind,
         .name = std::move(name),
         .track = {process, event.Count("tid")},
         .begin = begin,
         .end = begin + event.Time("dur"),
         .run = args.Has("run") ? args.Count("run") : 0,
         .call = args.Has("call") ? args.Count("call") : 0});
  } else if (phase == "C") {
    timeline.counters[{process, name}].push_back(
        {event.Time("ts"), static_cast<double>(args.Count("bytes"))});
  } else if (name == "process_name") {
    timeline.processes[process] = args.Text("name");
  } else if (name == "thread_name") {
    timeline.tracks[{process, event.Count("tid")}] = args.Text("name");
  }
  return status;
}

absl::Status ReadOtherData(const Json& root, Timeline& timeline) {
  absl::Status status;
  const Members data = Members(root, status).Object("otherData");
  const uint64_t version = data.Count("sluice_trace_version");
  SLUICE_RETURN_IF_ERROR(InContext(status, "it is not a trace from Sluice"));
  if (version != 1) {
    return InvalidArgument("the trace has version ", version,
                           ", and this release reads version 1");
  }
  timeline.real_timing = data.Flag("real_timing");
  timeline.dropped = data.Count("dropped_events");
  timeline.unfinished = data.Count("unfinished_events");
  if (!root.contains("traceEvents") || !root["traceEvents"].is_array()) {
    return InvalidArgument("\"traceEvents\" must be a list");
  }
  return status;
}

// The file lacks its "otherData", so the devices' names have to tell.
void NoteCutShort(Timeline& timeline) {
  timeline.cut_short = true;
  for (const auto& [id, name] : timeline.processes) {
    if (name.ends_with(internal::kSimulatedSuffix))
      timeline.real_timing = false;
  }
}

absl::Status Complete(Timeline& timeline) {
  std::ranges::stable_sort(timeline.slices, {}, &Timeline::Slice::begin);
  if (!timeline.slices.empty()) timeline.begin = timeline.slices[0].begin;
  for (const Timeline::Slice& slice : timeline.slices) {
    timeline.end = std::max(timeline.end, slice.end);
    if (!timeline.processes.contains(slice.track.first) ||
        !timeline.tracks.contains(slice.track)) {
      return InvalidArgument("nothing names thread ", slice.track.second,
                             " of process ", slice.track.first);
    }
  }
  for (auto& [key, samples] : timeline.counters) {
    if (!timeline.processes.contains(key.first)) {
      return InvalidArgument("nothing names process ", key.first);
    }
    std::ranges::stable_sort(samples, {}, &Timeline::Sample::time);
  }
  return absl::OkStatus();
}

absl::Status Parse(std::FILE* file, Timeline& timeline) {
  using enum Json::parse_event_t;
  absl::Status events_status;
  int64_t events = 0;
  bool in_events = false;
  const auto take = [&](int depth, Json::parse_event_t step, Json& parsed) {
    if (depth > kMaxDepth) throw InvalidArgument("it is nested too deeply");
    if (depth == 1 && step == key) in_events = parsed == "traceEvents";
    if (!in_events || depth != 2 ||
        (step != object_end && step != array_end && step != value)) {
      return true;
    }
    ++events;
    if (events_status.ok()) {
      events_status = InContext(AddEvent(parsed, timeline), "event ", events);
    }
    return false;
  };
  try {
    SLUICE_RETURN_IF_ERROR(ReadOtherData(Json::parse(file, take), timeline));
  } catch (const Json::exception& error) {
    if (std::feof(file) != 0 && events_status.ok() &&
        !timeline.processes.empty()) {
      NoteCutShort(timeline);
      return Complete(timeline);
    }
    std::string_view text = error.what();
    text.remove_prefix(text.find(' ') + 1);  // The exception's number.
    return InvalidArgument("it is not valid JSON: ",
                           Printable(text.substr(0, kMaxQuotedBytes)));
  } catch (const absl::Status& error) {
    return error;
  }
  SLUICE_RETURN_IF_ERROR(events_status);
  return Complete(timeline);
}

}  // namespace

absl::StatusOr<Timeline> Timeline::Read(const std::string& path) {
  const auto cannot_read = [&] {
    const int error = errno;
    return absl::ErrnoToStatus(error, absl::StrCat("cannot read '", path, "'"));
  };
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return cannot_read();
  const absl::Cleanup closer = [file] { std::fclose(file); };
  if (std::ungetc(std::fgetc(file), file) == EOF) {
    if (std::ferror(file) != 0) return cannot_read();
    return InvalidArgument(path, ": it is empty");
  }
  Timeline timeline;
  SLUICE_RETURN_IF_ERROR(InContext(Parse(file, timeline), path));
  return timeline;
}

}  // namespace sluice::tools
