// The instructions through which a warp's or a block's threads share values.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr uint32_t kEveryLane = 0xffffffff;
constexpr uint32_t kEveryThirdLane = 0x49249249;

// A value that differs from thread to thread, and is sometimes negative.
uint32_t OwnValue(uint32_t thread) { return (thread + 1) * 0x9e3779b1; }

// The lanes with which a thread goes, when its warp splits in two.
uint32_t PartOf(uint32_t thread) {
  return thread % 32 % 3 == 0 ? kEveryThirdLane : ~kEveryThirdLane;
}

// The warp is cut into segments of `width` lanes, and `limit` is the lane of
// its segment beyond which a thread does not reach. It then keeps its own
// value.
void AddShuffle(Sheet& sheet, std::string_view mode, int width, int limit) {
  const uint32_t control = (32 - width) << 8 | limit;
  sheet.AddTogether(
      absl::StrCat("shfl.sync.", mode, ".b32 x|yp, a, b, c, -1;"),
      [&](uint32_t thread) {
        // Only the low five bits of this count.
        const uint32_t operand = thread < 32 ? 3 : thread * 7;
        const int step = static_cast<int>(operand % 32);
        const int lane = static_cast<int>(thread % 32);
        const int start = lane / width * width;
        const int source = mode == "up"     ? lane - step
                           : mode == "down" ? lane + step
                           : mode == "bfly" ? lane ^ step
                                            : start + step % width;
        const bool reaches =
            mode == "up" ? source >= start + limit : source <= start + limit;
        return Sample{
            {OwnValue(thread), operand, control},
            {OwnValue(reaches ? thread - lane + source : thread), reaches}};
      });
}

Sheet Shuffles() {
  Sheet sheet = {.name = "shuffles"};
  for (const int width : {32, 8}) {
    AddShuffle(sheet, "up", width, 0);
    AddShuffle(sheet, "up", width, 2);
    for (const std::string_view mode : {"down", "bfly", "idx"}) {
      AddShuffle(sheet, mode, width, width - 1);
      AddShuffle(sheet, mode, width, width / 2);
    }
  }
  // Every lane reads before any writes.
  sheet.AddTogether("mov.b32 x, a; shfl.sync.bfly.b32 x, x, 1, 31, -1;",
                    [](uint32_t thread) {
                      return Sample{{OwnValue(thread)}, {OwnValue(thread ^ 1)}};
                    });
  // Lanes meet although they come by different instructions.
  sheet.AddTogether(R"(@bp bra ODD;
      shfl.sync.bfly.b32 x, a, 1, 31, -1; bra JOIN;
      ODD: shfl.sync.bfly.b32 x, a, 1, 31, -1; not.b32 x, x;
      JOIN:)",
                    [](uint32_t thread) {
                      const uint32_t other = OwnValue(thread ^ 1);
                      return Sample{{OwnValue(thread), thread % 2},
                                    {thread % 2 == 1 ? ~other : other}};
                    });
  return sheet;
}

// The ballot has a bit for each lane that votes for.
void AddVotes(Sheet& sheet, uint32_t ballot, bool splits) {
  sheet.AddTogether(
      "vote.sync.all.pred xp, ap, b; vote.sync.any.pred yp, !ap, b;\n"
      "vote.sync.uni.pred zp, ap, b; vote.sync.ballot.b32 w, ap, b;",
      [&](uint32_t thread) {
        const uint32_t members = splits ? PartOf(thread) : kEveryLane;
        const uint32_t ayes = ballot & members;
        return Sample{{ballot >> thread % 32 & 1, members},
                      {ayes == members, ayes != members,
                       ayes == members || ayes == 0, ayes}};
      });
}

Sheet Votes() {
  Sheet sheet = {.name = "votes"};
  for (const uint32_t ballot : {0U, kEveryLane, 0x80000000, kEveryThirdLane}) {
    AddVotes(sheet, ballot, false);
    AddVotes(sheet, ballot, true);
  }
  sheet.AddTogether(
      "match.any.sync.b32 x, a, -1; match.all.sync.b32 y|zp, a, -1;",
      [](uint32_t thread) {
        if (thread >= 32) return Sample{{7}, {kEveryLane, kEveryLane, 1}};
        return Sample{{thread % 4}, {0x11111111U << thread % 4, 0, 0}};
      });
  sheet.AddTogether(
      "match.any.sync.b64 x, a64, -1; match.all.sync.b64 y|zp, a64, b;",
      [](uint32_t thread) {
        const uint32_t part = PartOf(thread);
        return Sample{{uint64_t{part} << 32, part}, {part, part, 1}};
      });
  // The manual does not promise that lanes run together, so only those that are
  // certainly in or out are looked at.
  sheet.AddTogether(
      "mov.b32 x, 0; bar.warp.sync -1; @ap activemask.b32 x; and.b32 x, x, b;",
      [](uint32_t thread) {
        const uint32_t own = 1U << thread % 32 & kEveryThirdLane;
        return Sample{{own, own | ~kEveryThirdLane}, {own}};
      });
  sheet.AddTogether(
      "bar.red.popc.u32 x, 1, ap; bar.red.and.pred yp, 1, ap;\n"
      "bar.red.or.pred zp, 1, ap; barrier.red.popc.u32 w, 2, 64, !ap;",
      [](uint32_t thread) {
        return Sample{{thread % 3 == 0}, {22, 0, 1, 42}};
      });
  sheet.AddTogether("bar.red.and.pred xp, 1, ap; bar.red.or.pred yp, 1, !ap;",
                    [](uint32_t) { return Sample{{1}, {1, 0}}; });
  // The first warp hands values to the second, and does not wait for it.
  sheet.AddTogether(R"(st.shared.b32 [s], a; mov.b32 x, 0; @bp bra TAKE;
      barrier.arrive 3, 64; bra JOIN;
      TAKE: barrier.sync 3, 64; ld.shared.b32 x, [s+-1024];
      JOIN:)",
                    [](uint32_t thread) {
                      return Sample{{OwnValue(thread), thread / 32},
                                    {thread < 32 ? 0 : OwnValue(thread - 32)}};
                    });
  return sheet;
}

Sheet Reductions() {
  struct Reduction {
    std::string_view name;
    uint32_t (*combine)(uint32_t, uint32_t);
  };
  using U = uint32_t;
  const Reduction reductions[] = {
      {"add.s32", [](U a, U b) { return a + b; }},
      {"min.u32", [](U a, U b) { return std::min(a, b); }},
      {"max.u32", [](U a, U b) { return std::max(a, b); }},
      {"min.s32", [](U a, U b) -> U { return std::min<int32_t>(a, b); }},
      {"max.s32", [](U a, U b) -> U { return std::max<int32_t>(a, b); }},
      {"and.b32", [](U a, U b) { return a & b; }},
      {"or.b32", [](U a, U b) { return a | b; }},
      {"xor.b32", [](U a, U b) { return a ^ b; }},
  };
  // Some bits are the same in all lanes, so that `and` and `or` keep a pattern.
  const auto value = [](U thread) {
    return (OwnValue(thread) | 0x50) & ~0xa00;
  };
  Sheet sheet = {.name = "reductions", .target = 80};
  for (const Reduction& reduction : reductions) {
    sheet.AddTogether(
        absl::Substitute("redux.sync.$0 x, a, b;", reduction.name),
        [&](U thread) {
          const U members = thread < 32 ? kEveryLane : PartOf(thread);
          U total = value(thread);
          for (U lane = 0; lane < 32; ++lane) {
            if (lane == thread % 32 || (members >> lane & 1) == 0) continue;
            total = reduction.combine(total, value(thread / 32 * 32 + lane));
          }
          return Sample{{value(thread), members}, {total}};
        });
  }
  return sheet;
}

// Any lane may win, but just one does, and all learn which.
Sheet Elections() {
  Sheet sheet = {.name = "elections", .target = 90};
  sheet.AddTogether(
      "elect.sync %r0|%p0, -1; vote.sync.ballot.b32 x, %p0, -1;\n"
      "shl.b32 %r0, 1, %r0; xor.b32 x, x, %r0;",
      [](uint32_t) { return Sample{{}, {0}}; });
  return sheet;
}

}  // namespace

std::vector<Sheet> WarpCases() {
  return {Shuffles(), Votes(), Reductions(), Elections()};
}

}  // namespace sluice::test::ptx
