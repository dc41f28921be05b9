// `sluice report`, on traces whose answers are known.

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "sluice/tests/cli/command_test.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using ReportTest = CommandTest;

enum Track { kCompute = 3, kCompute1, kUpload, kOffload, kWorker, kWorker2 };

std::string Slice(Track track, std::string_view category, std::string_view name,
                  int begin, int end, int run = 0, int call = 0) {
  return absl::StrFormat(
      R"(,{"ph":"X","cat":"%s","name":"%s","pid":%d,"tid":%d,"ts":%d,"dur":%d,
           "args":{"run":%d,"call":%d}})",
      category, name, track < kWorker ? 1 : 2, track, begin, end - begin, run,
      call);
}

std::string Trace(std::string_view events) {
  std::string text = R"({"traceEvents":[
      {"ph":"M","name":"process_name","pid":1,"args":{"name":"cuda:0"}},
      {"ph":"M","name":"process_name","pid":2,"args":{"name":"host"}})";
  for (int track = kCompute; track <= kWorker2; ++track) {
    absl::StrAppendFormat(
        &text,
        R"(,{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":"t"}})",
        track < kWorker ? 1 : 2, track);
  }
  return absl::StrCat(text, events, R"(],"otherData":{"sluice_trace_version":1,
      "real_timing":true,"dropped_events":0,"unfinished_events":0}})");
}

// Two runs, over a millisecond from 1000. The device computes in 1000-1400,
// 1500-1600, 1700-1800 and 1900-2000. Offloads cover 1100-1650 and 1800-1900.
std::string KnownTrace() {
  return Trace(Slice(kCompute, "compute", "first", 1000, 1100, 1) +
               Slice(kCompute, "start", "a", 1100, 1100, 1, 1) +
               Slice(kOffload, "download", "a", 1100, 1150, 0, 1) +
               Slice(kWorker, "host", "a", 1150, 1550, 1, 1) +
               Slice(kUpload, "upload", "a", 1550, 1650, 0, 1) +
               Slice(kCompute, "compute", "beside", 1100, 1400, 1) +
               Slice(kCompute1, "compute", "overlapping", 1300, 1400, 1) +
               // 300 long, but the other stream computes for 100 of that.
               Slice(kCompute, "done", "a_done", 1400, 1700, 1, 1) +
               Slice(kCompute1, "compute", "meanwhile", 1500, 1600, 1) +
               Slice(kWorker2, "host", "of no offload", 1500, 1700) +
               Slice(kCompute, "compute", "second", 1700, 1800, 2) +
               Slice(kCompute, "start", "b", 1800, 1800, 2, 2) +
               Slice(kWorker, "host", "b", 1800, 1900, 2, 2) +
               Slice(kCompute, "done", "b_done", 1800, 1900, 2, 2) +
               Slice(kCompute, "copy", "last", 1900, 2000, 2) +
               Slice(kUpload, "upload", "of no offload", 1950, 1970));
}

TEST_F(ReportTest, GivesTheKnownFigures) {
  Write("t.json", KnownTrace());
  const Outcome outcome = Sluice("report t.json");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome.out, R"(span            1.00 ms
host            65.0% busy (650.0 us)
cuda:0
  device        70.0% busy (700.0 us)
  upload        12.0% busy (120.0 us)
  download      5.0% busy (50.0 us)
  offload       61.5% hidden (400.0 us of 650.0 us)
  longest wait  'a_done', the Done of 'a': 200.0 us in 1 call
  slowest       'beside': 300.0 us in 1 thunk
                'first': 100.0 us in 1 thunk
                'last': 100.0 us in 1 thunk
  next          The device waits for the host. Try smaller buckets, more host threads, or offload.fit, which places the update.
)");
}

TEST_F(ReportTest, AddsUpALayersForwardAndBackwardWork) {
  Write("t.json",
        Trace(Slice(kCompute, "compute", "jit(f)/jvp(block)/mlp/dot_general", 0,
                    30) +
              Slice(kCompute, "compute", "jit(f)/add", 30, 70) +
              Slice(kCompute, "compute",
                    "jit(f)/transpose(jvp(block))/while/body/mlp/jit(relu)/max",
                    70, 100)));
  EXPECT_THAT(Sluice("report t.json").out, testing::HasSubstr(R"(
  slowest       'block/mlp': 60.0 us in 2 thunks
                'jit(f)/add': 40.0 us in 1 thunk
  next          The device is the limit.)"));
}

TEST_F(ReportTest, TellsAWaitForCopiesFromAWaitForTheHost) {
  Write("t.json", Trace(Slice(kCompute, "start", "copy of w", 0, 0, 1, 1) +
                        Slice(kUpload, "upload", "copy of w", 0, 80, 0, 1) +
                        Slice(kCompute, "done", "copy of w", 0, 80, 1, 1) +
                        Slice(kCompute, "compute", "layer", 80, 100, 1)));
  const std::string report = Sluice("report t.json").out;
  EXPECT_THAT(report, testing::HasSubstr("wait  'copy of w': 80.0 us"));
  EXPECT_THAT(report, testing::HasSubstr("The device waits for copies."));
}

TEST_F(ReportTest, NarrowsToTheTimeOfSomeRuns) {
  Write("t.json", KnownTrace());
  EXPECT_EQ(Sluice("report t.json --runs 2").out, R"(span            300.0 us
host            33.3% busy (100.0 us)
cuda:0
  device        66.7% busy (200.0 us)
  upload        6.7% busy (20.0 us)
  download      0.0% busy (0.0 us)
  offload       0.0% hidden (0.0 us of 100.0 us)
  longest wait  'b_done', the Done of 'b': 100.0 us in 1 call
  slowest       'last': 100.0 us in 1 thunk
                'second': 100.0 us in 1 thunk
  next          The device waits for the host. Try smaller buckets, more host threads, or offload.fit, which places the update.
)");
  EXPECT_EQ(Sluice("report t.json --runs 1-9").out,
            Sluice("report t.json").out);
  ExpectError(2, "report t.json --runs 3-4", {"first is 1 and its last 2"});
  for (const char* runs : {"2-1", "x", "1-", "1-2-3"}) {
    ExpectError(2, absl::StrCat("report t.json --runs ", runs), {"--runs"});
  }
}

TEST_F(ReportTest, AddsUpTheWaitsAtOneDone) {
  Write("t.json", Trace(Slice(kCompute, "done", "often", 0, 30) +
                        Slice(kCompute, "done", "once", 30, 70) +
                        Slice(kCompute, "done", "often", 70, 100)));
  EXPECT_THAT(Sluice("report t.json").out,
              HasSubstr("'often': 60.0 us in 2 calls"));
}

TEST_F(ReportTest, SaysWhatTheTraceLacks) {
  Write("t.json", absl::StrReplaceAll(
                      Trace(""), {{R"(ped_events":0)", R"(ped_events":12)"},
                                  {R"(hed_events":0)", R"(hed_events":3)"}}));
  const auto caveats =
      AllOf(HasSubstr("Events dropped: 12."), HasSubstr("untimed: 3."));
  EXPECT_THAT(Sluice("report t.json --svg t.svg").out,
              AllOf(caveats, HasSubstr("holds no work")));
  EXPECT_THAT(Read("t.svg"), caveats);
}

TEST_F(ReportTest, DrawsSlicesToScaleAndKeepsNamesText) {
  Write("t.json", Trace(Slice(kCompute, "compute", "half", 0, 500) +
                        Slice(kCompute, "done", R"(<script>&\u001b\uffff]]>)",
                              500, 1000)));
  const Outcome outcome = Sluice("report t.json --svg t.svg");
  EXPECT_THAT(outcome.out, HasSubstr(R"('<script>&\x1b\xef\xbf\xbf]]>')"));
  EXPECT_THAT(
      Read("t.svg"),
      AllOf(StartsWith("<svg "), Not(HasSubstr("<script")),
            HasSubstr(R"(>&lt;script&gt;&amp;\x1b\xef\xbf\xbf]]&gt;</text>)"),
            HasSubstr(R"(<rect x="170.0" y="28.0" width="408.0")"),
            HasSubstr(R"(<rect x="579.0" y="28.0" width="408.0")")));
}

TEST_F(ReportTest, ThePictureDoesNotGrowWithTheNumberOfSlices) {
  std::string events;
  for (int i = 0; i < 10'000; ++i) {
    events += Slice(kCompute, "compute", "k", i, i + 1);
  }
  Write("t.json", Trace(events));
  EXPECT_THAT(Sluice("report t.json --svg t.svg").out,
              HasSubstr("100.0% busy"));
  EXPECT_LT(Read("t.svg").size(), 100'000);
}

TEST_F(ReportTest, ReadsATraceThatWasCutShort) {
  const std::string whole = KnownTrace();
  const size_t second_run = whole.find(R"("second")");
  // Within an event, right after one, and within the totals.
  for (const auto& [size, span] :
       {std::pair(second_run, "700.0 us"),
        std::pair(whole.rfind(",{", second_run), "700.0 us"),
        std::pair(whole.size() - 9, "1.00 ms")}) {
    Write("t.json", whole.substr(0, size));
    const Outcome outcome = Sluice("report t.json --svg t.svg");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    EXPECT_THAT(outcome.out,
                AllOf(StartsWith("The trace was cut short"),
                      HasSubstr(absl::StrCat("span            ", span))));
  }
  Write("t.json", absl::StrReplaceAll(whole.substr(0, second_run),
                                      {{"cuda:0", "sim:0 (no real timing)"}}));
  EXPECT_THAT(Sluice("report t.json").out, HasSubstr("from the simulator"));
}

TEST_F(ReportTest, RefusesWhatIsNotATrace) {
  const auto refuses = [&](const std::string& text, const std::string& phrase) {
    Write("t.json", text);
    ExpectError(2, "report t.json --svg t.svg", {"t.json", phrase});
  };
  const auto with = [](std::string_view from, std::string_view to) {
    return absl::StrReplaceAll(Trace(Slice(kCompute, "compute", "k", 5, 9)),
                               {{from, to}});
  };
  refuses("", "it is empty");
  refuses(KnownTrace().substr(0, 30), "not valid JSON");
  refuses(KnownTrace().replace(700, 1, "\1"), "not valid JSON");
  refuses(with(R"("k")", "\"\xff\x1b\""), "not valid JSON");
  refuses(std::string(100'000, '['), "nested too deeply");
  refuses("[]", "not a trace from Sluice");
  refuses(R"({"traceEvents":[{"ph":"X"}]})", "not a trace from Sluice");
  refuses(with(R"(version":1)", R"(version":2)"), "version 2");
  refuses(with("traceEvents", "events"), R"("traceEvents" must be a list)");
  refuses(Trace(",7"), "event 9: it must be an object");
  refuses(with(R"("ts":5)", R"("ts":"5")"),
          R"(event 9: "ts" must be a number)");
  refuses(with(R"("dur":4)", R"("dur":-4)"), "out of range");
  refuses(with(R"("dur":4)", R"("dur":1e999)"), "overflow");
  refuses(with(R"("compute")", R"("magic")"), "'magic' is unknown");
  refuses(with(R"("tid":3,"ts")", R"("tid":99,"ts")"), "thread 99");
}

TEST_F(ReportTest, NamesAFileThatItCannotUse) {
  Write("t.json", KnownTrace());
  ExpectError(2, "report missing.json", {"cannot read", "missing.json"});
  ExpectError(2, "report .", {"cannot read", "directory"});
  ExpectError(2, "report t.json --svg no/t.svg", {"cannot write", "no/t.svg"});
  ExpectError(2, "report t.json --svg t.json", {"would destroy"});
}

}  // namespace
}  // namespace sluice
