#include "sluice/tests/trace/trace_file.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "sluice/kernels/code/host_compiler.h"

namespace sluice::test {
namespace {

using Json = nlohmann::json;
using Slice = TraceFile::Slice;

// A member that is missing or of the wrong type throws, which fails the test.
class Checker {
 public:
  explicit Checker(TraceFile& trace) : trace_(trace) {}

  void Add(const Json& event) {
    const std::string phase = event.at("ph");
    const std::string name = event.at("name");
    const int pid = event.at("pid");
    if (phase == "M") return Name(event, name, pid);
    const double time = event.at("ts");
    EXPECT_GE(time, 0) << event;
    if (phase == "X") {
      AddSlice(event);
    } else if (phase == "C") {
      EXPECT_TRUE(processes_.contains(pid)) << event;
      trace_.counters[name].push_back(event.at("args").at("bytes"));
      ++trace_.samples;
    } else if (phase == "i") {
      EXPECT_EQ(event.at("s"), "g");
      trace_.notes.push_back(name);
    } else {
      AddArrowPoint(event, phase, time);
    }
  }

  void Finish() const { EXPECT_TRUE(open_.empty()) << "an arrow has no end"; }

 private:
  struct Thread {
    int pid;
    std::string name;
    std::vector<Slice> slices;
  };
  struct Arrow {
    std::vector<Slice> slices;
    double time = -1;
  };

  void Name(const Json& event, const std::string& what, int pid) {
    const std::string name = event.at("args").at("name");
    if (what == "process_name") {
      EXPECT_TRUE(processes_.emplace(pid, name).second) << event;
      return;
    }
    EXPECT_EQ(what, "thread_name");
    const int tid = event.at("tid");
    EXPECT_TRUE(threads_.emplace(tid, Thread{pid, name}).second) << event;
  }

  Thread& ThreadOf(const Json& event) {
    Thread& thread = threads_.at(event.at("tid"));
    EXPECT_EQ(thread.pid, event.at("pid").get<int>()) << event;
    return thread;
  }

  void AddSlice(const Json& event) {
    Thread& thread = ThreadOf(event);
    const double begin = event.at("ts");
    const Slice slice = {event.at("cat"),
                         event.at("name"),
                         processes_.at(thread.pid),
                         thread.name,
                         begin,
                         begin + event.at("dur").get<double>(),
                         event.at("args").value("bytes", int64_t{0})};
    EXPECT_GT(slice.end, slice.begin) << event;
    if (!thread.slices.empty()) {
      EXPECT_GT(begin, thread.slices.back().end) << "overlap at " << event;
    }
    thread.slices.push_back(slice);
    trace_.slices.push_back(slice);
  }

  void AddArrowPoint(const Json& event, const std::string& phase, double time) {
    ASSERT_TRUE(phase == "s" || phase == "t" || phase == "f") << event;
    const std::string id = event.at("cat").dump() + event.at("name").dump() +
                           event.at("id").dump();
    ASSERT_EQ(open_.contains(id), phase != "s") << event;
    const std::vector<Slice>& slices = ThreadOf(event).slices;
    const auto around = std::ranges::upper_bound(slices, time, {}, &Slice::end);
    ASSERT_TRUE(around != slices.end() && around->begin < time)
        << "no slice encloses " << event;
    Arrow& arrow = open_[id];
    EXPECT_GT(time, arrow.time) << "backwards at " << event;
    arrow.time = time;
    arrow.slices.push_back(*around);
    if (phase != "f") return;
    EXPECT_EQ(event.at("bp"), "e");
    trace_.arrows.push_back(open_.extract(id).mapped().slices);
  }

  TraceFile& trace_;
  std::map<int, std::string> processes_;
  std::map<int, Thread> threads_;
  std::map<std::string, Arrow> open_;
};

// The command for Perfetto's trace processor, or nothing if there is none.
std::string PerfettoCommand() {
  if (const char* named = std::getenv("PERFETTO_TRACE_PROCESSOR")) return named;
  return code::FindProgram("trace_processor_shell");
}

void CheckWithPerfetto(const std::string& path, const TraceFile& trace) {
  const ScratchFile query;
  const ScratchFile answer;
  std::ofstream(query.path()) << R"(select
      'slices ' || (select count(*) from slice where dur > 0) ||
      ' hops ' || (select count(*) from flow) ||
      ' samples ' || (select count(*) from counter) ||
      ' errors ' || (select count(*) from stats
                     where severity != 'info' and value > 0) || '.' as found)";
  const std::string command = PerfettoCommand();
  const std::array<const char*, 5> words = {
      command.c_str(), "-q", query.path().c_str(), path.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO,
                                   answer.path().c_str(), O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr,
                                 const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  ASSERT_EQ(error, 0) << "cannot run " << words[0];
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  size_t hops = 0;
  for (const auto& arrow : trace.arrows) hops += arrow.size() - 1;
  EXPECT_PRED_FORMAT2(
      testing::IsSubstring,
      absl::StrCat("slices ", trace.slices.size(), " hops ", hops, " samples ",
                   trace.samples, " errors 0."),
      answer.Read());
}

}  // namespace

bool HasPerfetto() { return !PerfettoCommand().empty(); }

TraceFile TraceFile::Load(const std::string& path) {
  const Json json = Json::parse(std::ifstream(path));
  TraceFile trace;
  Checker checker(trace);
  for (const Json& event : json.at("traceEvents")) checker.Add(event);
  checker.Finish();
  const Json& other = json.at("otherData");
  trace.real_timing = other.at("real_timing");
  trace.dropped = other.at("dropped_events");
  trace.unfinished = other.at("unfinished_events");
  if (HasPerfetto()) CheckWithPerfetto(path, trace);
  return trace;
}

std::vector<Slice> TraceFile::OfCategory(std::string_view category) const {
  std::vector<Slice> found;
  std::ranges::copy_if(
      slices, std::back_inserter(found),
      [&](const Slice& slice) { return slice.category == category; });
  return found;
}

std::vector<std::string> TraceFile::ArrowCategories() const {
  std::vector<std::string> lists;
  for (const std::vector<Slice>& arrow : arrows) {
    std::string& list = lists.emplace_back();
    for (const Slice& slice : arrow) {
      absl::StrAppend(&list, list.empty() ? "" : " ", slice.category);
    }
  }
  return lists;
}

ScratchFile::ScratchFile() : path_(testing::TempDir() + "trace-XXXXXX") {
  EXPECT_EQ(close(mkstemp(path_.data())), 0);
}

ScratchFile::~ScratchFile() { unlink(path_.c_str()); }

std::string ScratchFile::Read() const {
  std::ostringstream contents;
  contents << std::ifstream(path_).rdbuf();
  return contents.str();
}

}  // namespace sluice::test
