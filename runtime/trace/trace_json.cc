#include "sluice/runtime/trace/trace_json.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sluice/runtime/base/printable.h"
#include "sluice/runtime/trace/trace_layout.h"
#include "sluice/runtime/trace/trace_log.h"

namespace sluice::internal {
namespace {

std::string Quoted(std::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}),
      "\"");
}

std::string Microseconds(int64_t nanoseconds) {
  return absl::StrCat(nanoseconds / 1000, ".",
                      absl::Dec(nanoseconds % 1000, absl::kZeroPad3));
}

}  // namespace

TraceJsonWriter::TraceJsonWriter(TraceSink sink) : sink_(std::move(sink)) {
  sink_(R"({"traceEvents":[)");
}

template <typename... Fields>
void TraceJsonWriter::Event(const Fields&... fields) {
  sink_(absl::StrCat(std::exchange(separator_, ",\n"), "{", fields..., "}"));
}

void TraceJsonWriter::WriteEvents(const TraceData& data,
                                  const TraceLayout& layout) {
  while (names_.size() < data.names.size()) {
    names_.push_back(Quoted(data.names[names_.size()]));
  }
  NameTracks(data, layout);
  for (const TraceLayout::Slice& slice : layout.slices) WriteSlice(slice);
  for (const TraceEvent* sample : layout.samples) {
    Event(R"("ph":"C","cat":")", TraceKindName(sample->kind), R"(","name":)",
          names_[sample->name], R"(,"pid":)", pids_[sample->process],
          R"(,"ts":)", Microseconds(sample->begin.host - data.origin),
          R"(,"args":{"bytes":)", sample->bytes, "}");
  }
}

void TraceJsonWriter::WriteEnd(const TraceData& data,
                               const TraceLayout& layout) {
  for (const auto& arrow : layout.arrows) WriteArrow(layout, arrow);
  // Viewers do not show "otherData", so it is repeated in notes.
  if (data.simulated) WriteNote("Simulated: this trace carries no real timing");
  if (data.dropped > 0) {
    WriteNote(absl::StrCat("The trace was full; later events dropped: ",
                           data.dropped));
  }
  if (layout.unfinished > 0) {
    WriteNote(absl::StrCat("Unfinished events left out: ", layout.unfinished));
  }
  // Last, since some viewers stop at the first key that they do not know.
  sink_(absl::StrCat("\n],\n", R"("otherData":{"sluice_trace_version":1)",
                     R"(,"real_timing":)", data.simulated ? "false" : "true",
                     R"(,"dropped_events":)", data.dropped,
                     R"(,"unfinished_events":)", layout.unfinished, "}}\n"));
}

void TraceJsonWriter::NameProcess(int process) {
  if (!pids_.try_emplace(process, last_id_ + 1).second) return;
  Event(R"("ph":"M","name":"process_name","pid":)", ++last_id_,
        R"(,"args":{"name":)", names_[process], "}");
}

void TraceJsonWriter::NameTracks(const TraceData& data,
                                 const TraceLayout& layout) {
  for (const TraceLayout::Row& row : layout.rows) NameProcess(row.process);
  for (const TraceEvent* sample : layout.samples) NameProcess(sample->process);
  places_.clear();
  for (const auto& [process, track, lane] : layout.rows) {
    const auto [tid, is_new] =
        tids_.try_emplace({process, track, lane}, last_id_ + 1);
    places_.push_back(
        absl::StrCat(R"("pid":)", pids_[process], R"(,"tid":)", tid->second));
    if (!is_new) continue;
    ++last_id_;
    std::string name = data.names[track];
    if (lane > 0) absl::StrAppend(&name, " (", lane + 1, ")");
    Event(R"("ph":"M","name":"thread_name",)", places_.back(),
          R"(,"args":{"name":)", Quoted(name), "}");
  }
}

void TraceJsonWriter::WriteSlice(const TraceLayout::Slice& slice) {
  const TraceEvent& event = *slice.event;
  std::string args;
  for (const auto& [key, value] :
       {std::pair("run", event.run), std::pair("call", event.call),
        std::pair("bytes", event.bytes)}) {
    if (value == 0) continue;
    absl::StrAppend(&args, args.empty() ? "\"" : ",\"", key, "\":", value);
  }
  Event(R"("ph":"X","cat":")", TraceKindName(event.kind), R"(","name":)",
        names_[event.name], ",", places_[slice.row], R"(,"ts":)",
        Microseconds(slice.begin), R"(,"dur":)",
        Microseconds(slice.end - slice.begin), R"(,"args":{)", args, "}");
}

void TraceJsonWriter::WriteArrow(
    const TraceLayout& layout, const std::vector<TraceLayout::Point>& points) {
  for (const TraceLayout::Point& point : points) {
    const TraceLayout::Slice& slice = layout.slices[point.slice];
    Event(&point == &points.front()  ? R"("ph":"s")"
          : &point == &points.back() ? R"("ph":"f","bp":"e")"
                                     : R"("ph":"t")",
          R"(,"cat":"call","name":"call","id":)", slice.event->call, ",",
          places_[slice.row], R"(,"ts":)", Microseconds(point.time));
  }
}

void TraceJsonWriter::WriteNote(std::string_view text) {
  Event(R"("ph":"i","s":"g","cat":"note","name":)", Quoted(text),
        R"(,"pid":1,"ts":0)");
}

void WriteTraceJson(const TraceData& data, TraceSink sink) {
  const TraceLayout layout = LayOutTrace(data);
  TraceJsonWriter writer(std::move(sink));
  writer.WriteEvents(data, layout);
  writer.WriteEnd(data, layout);
}

}  // namespace sluice::internal
