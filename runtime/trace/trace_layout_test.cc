#include "sluice/runtime/trace/trace_layout.h"

#include <cstdint>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/runtime/base/printable.h"
#include "sluice/runtime/trace/trace_log.h"

namespace sluice::internal {
namespace {

using enum TraceKind;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;

TraceEvent OnHost(TraceKind kind, int track, int64_t begin, int64_t end,
                  uint64_t call = 0) {
  return {.kind = kind,
          .track = track,
          .begin = {begin},
          .end = {end},
          .call = call};
}

TEST(TraceLayout, AnIdleStreamPlacesTheDevicesClockForEarlierWorkToo) {
  // The device's clock reads 7000 less than the host's. Only the last stamp
  // found its stream idle.
  const TraceData data = {
      .events = {{kCompute, 0, 0, 0, {1100, -5000, 1}, {1200, -4000, 1}},
                 {kCompute, 0, 0, 0, {1300, -3000, 1}, {5000, -2000, 1}}},
      .names = {"a"},
      .origin = 1000};
  const TraceLayout layout = LayOutTrace(data);
  ASSERT_EQ(layout.slices.size(), 2);
  EXPECT_NEAR(layout.slices[0].begin, 1000, 1);
  EXPECT_NEAR(layout.slices[0].end, 2000, 1);
  EXPECT_NEAR(layout.slices[1].begin, 3000, 1);
  EXPECT_NEAR(layout.slices[1].end, 4000, 1);
}

TEST(TraceLayout, AClockThatDriftsIsPlacedAfresh) {
  constexpr int64_t kMinute = 60'000'000'000;
  for (const int64_t gain : {-3'000'000, 3'000'000}) {
    const int64_t later = kMinute + gain;
    const TraceData data = {
        .events = {{kCompute, 0, 0, 0, {0, 0, 1}, {1, 500, 1}},
                   {kCompute,
                    0,
                    0,
                    0,
                    {kMinute, later, 1},
                    {kMinute, later + 500, 1}}},
        .names = {"a"}};
    const TraceLayout layout = LayOutTrace(data);
    EXPECT_NEAR(layout.slices[0].begin, 0, 1);
    EXPECT_NEAR(layout.slices[1].begin, kMinute, 1);
    EXPECT_NEAR(layout.slices[1].end, kMinute + 500, 1);
  }
}

TEST(TraceLayout, ADoneCoversTheTimeThatItsStreamStoodStill) {
  const TraceData data = {
      .events = {OnHost(kStart, 0, 100, 200, 1), OnHost(kCompute, 0, 300, 400),
                 OnHost(kHost, 1, 350, 800, 1), OnHost(kDone, 0, 900, 1000, 1)},
      .names = {"a", "b"}};
  const TraceLayout layout = LayOutTrace(data);
  EXPECT_THAT(layout.slices.back(), FieldsAre(_, 404, 1000, 0));
  EXPECT_THAT(layout.arrows,
              ElementsAre(ElementsAre(FieldsAre(0, 104), FieldsAre(2, 354),
                                      FieldsAre(3, 996))));
}

TEST(TraceLayout, ADoneOnAnIdleStreamReachesBackNoFurtherThanItsStart) {
  const TraceData data = {.events = {OnHost(kStart, 0, 100, 200, 1),
                                     OnHost(kDone, 1, 900, 1000, 1)},
                          .names = {"a", "b"}};
  EXPECT_THAT(LayOutTrace(data).slices.back(), FieldsAre(_, 200, 1000, 1));
}

TEST(TraceLayout, ACallbackThatRanBeforeItsStartBeginsTheArrow) {
  const TraceData data = {
      .events = {OnHost(kStart, 0, 300, 400, 1), OnHost(kHost, 1, 100, 200, 1),
                 OnHost(kDone, 0, 500, 600, 1)},
      .names = {"a", "b"}};
  EXPECT_THAT(LayOutTrace(data).arrows,
              ElementsAre(ElementsAre(FieldsAre(0, 104), FieldsAre(1, 304),
                                      FieldsAre(2, 596))));
}

TEST(TraceLayout, OnlySlicesThatOverlapGetAnotherRow) {
  const TraceData data = {
      .events = {OnHost(kCompute, 0, 0, 100), OnHost(kCompute, 0, 50, 150),
                 OnHost(kCompute, 0, 100, 100), OnHost(kCompute, 0, 100, 200),
                 OnHost(kCompute, 0, 300, -1)},
      .names = {"a"}};
  const TraceLayout layout = LayOutTrace(data);
  EXPECT_THAT(
      layout.slices,
      ElementsAre(FieldsAre(_, 0, 100, 0), FieldsAre(_, 50, 150, 1),
                  FieldsAre(_, 104, 112, 0), FieldsAre(_, 116, 200, 0)));
  EXPECT_EQ(layout.unfinished, 1);
}

TEST(Printable, KeepsTextAndEscapesEveryOtherByte) {
  EXPECT_EQ(Printable("a \"é\" <日本> 🙂\\"), "a \"é\" <日本> 🙂\\");
  EXPECT_EQ(Printable(std::string("\0\n\x7f", 3)), R"(\x00\x0a\x7f)");
  EXPECT_EQ(Printable("\xc2\x9b"), R"(\xc2\x9b)");          // A C1 control.
  EXPECT_EQ(Printable("\xef\xbf\xbf"), R"(\xef\xbf\xbf)");  // Not XML.
  EXPECT_EQ(Printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");  // A surrogate.
  EXPECT_EQ(Printable("\xc0\xa2"), R"(\xc0\xa2)");  // An overlong quote.
  EXPECT_EQ(Printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
  EXPECT_EQ(Printable("\xe9t\xff\xe6\x97"), R"(\xe9t\xff\xe6\x97)");
}

}  // namespace
}  // namespace sluice::internal
