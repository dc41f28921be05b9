#include "sluice/compiler/codegen/loop_nests.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/base/refusal.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;
using absl::StrCat;
using absl::StrFormat;

constexpr int64_t kWarp = 32;
constexpr int64_t kBlockThreads = 256;

// How many terms of a long sum are added one after another, as one block.
constexpr int64_t kBlockTerms = 32;

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Writes statements that take `number` apart into the counters of the serial or
// the parallel loops, among the first `count`.
std::string Counters(const Body& body, size_t count, bool serial,
                     std::string_view number) {
  std::string text;
  int64_t stride = 1;
  for (size_t i = count; i-- > 0;) {
    const Loop& loop = body.loops[i];
    if (loop.is_serial != serial) continue;
    StrAppendFormat(&text, "const Index i%d = Natural(%s) / %d %% %d;\n", i,
                    number, stride, loop.extent);
    stride *= loop.extent;
  }
  return text;
}

// Joins what `write` makes of each total and its number.
template <typename Write>
std::string ForTotals(const Body& body, Write write) {
  std::string text;
  for (size_t i = 0; i < body.totals.size(); ++i)
    text += write(i, body.totals[i]);
  return text;
}

std::string VectorLoop(std::string_view count, std::string_view statements,
                       bool is_short = false) {
  return StrCat(is_short ? "SHORT" : "VECTOR",
                "_LOOP\nfor (Index lane = 0; lane < ", count, "; ++lane) {\n",
                statements, "}\n");
}

// How much of the innermost loop the host takes at a time.
int64_t TileOf(const Body& body) {
  const auto [extent, is_serial] = body.loops.back();
  if (is_serial) {
    if (!body.may_reorder || extent < 16) return 1;
    return extent % 64 == 0 || extent > 256 ? 64 : 16;
  }
  // Totals should stay in the L1 cache, and several threads need several
  // tiles.
  const int64_t most = body.Iterations(true) > 1 ? 128 : 2048;
  if (extent <= most) return extent;
  for (int64_t tile = most; tile >= most / 8; tile -= 16) {
    if (extent % tile == 0) return tile;
  }
  return most;
}

// Combines the totals of all lanes, pairwise, into the first lane.
std::string FoldLanes(const Body& body, int64_t lanes) {
  std::string text;
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    const std::string nexts =
        ForTotals(body, [&](size_t i, const Body::Total& total) {
          return StrFormat("const %s next%d = total%d[lane + %d];\n",
                           total.type, i, i, half);
        });
    text += VectorLoop(StrCat(half), nexts + body.merge);
  }
  return text;
}

// A loop whose iterations write the same elements.
struct SerialLoop {
  std::string Around(std::string_view statements) const {
    return StrFormat(
        "for (Index %1$s = %2$s; %1$s < %3$d; %1$s += %4$d) {\n%5$s}\n",
        counter, start, extent, step, statements);
  }

  std::string counter;
  int64_t extent;
  int64_t step = 1;
  std::string start = "0";
};

// The totals of a sum's finished blocks. Level 0 adds up blocks, level 1 the
// totals of level 0, and so on, like the digits of a counter. Earlier terms
// stay on the left of later ones. A sum that is short needs no statements.
class PartialSums {
 public:
  // Each of the `lanes` gets `terms` terms.
  PartialSums(const Body& body, int64_t lanes, int64_t terms)
      : body_(body), lanes_(StrCat(lanes)) {
    if (!body.adds_in_blocks || terms <= 2 * kBlockTerms) return;
    for (; terms > kBlockTerms; terms = DivideUp(terms, kBlockTerms)) ++levels_;
  }

  std::string Declare() const {
    if (levels_ == 0) return "";
    const std::string arrays =
        ForTotals(body_, [&](size_t i, const Body::Total& total) {
          return StrFormat("%s partial%d[%d][%s];\n", total.type, i, levels_,
                           lanes_);
        });
    return StrCat(arrays, ForLevels(VectorLoop(lanes_, ClearLevel())),
                  "Natural blocks = 0;\n");
  }

  // Wraps `statements`, which hold the loops that were wrapped before. The
  // first loop that would add too many terms in a row is cut into blocks.
  std::string Repeat(const SerialLoop& loop, std::string_view statements) {
    const int64_t inside = terms_in_a_row_;
    terms_in_a_row_ *= DivideUp(loop.extent, loop.step);
    if (levels_ == 0 || inside > kBlockTerms ||
        terms_in_a_row_ <= kBlockTerms) {
      return loop.Around(statements);
    }
    const SerialLoop blocks = {"block", loop.extent,
                               kBlockTerms / inside * loop.step, loop.start};
    return blocks.Around(StrFormat(
        "const Index limit = Minimum<Index>(block + %2$d, %3$d);\n"
        "for (Index %1$s = block; %1$s < limit; %1$s += %4$d) {\n%5$s}\n%6$s",
        loop.counter, blocks.step, loop.extent, loop.step, statements,
        Carry()));
  }

  // Adds all the levels into the totals, at the end of the sum.
  std::string Collect() const {
    return levels_ == 0 ? "" : ForLevels(VectorLoop(lanes_, TakeLevel()));
  }

 private:
  // Adds a finished block's total to level 0, and carries each level that is
  // then full into the next.
  std::string Carry() const {
    const std::string put_away =
        ForTotals(body_, [](size_t i, const Body::Total& total) {
          return StrFormat(
              "partial%1$d[level][lane] = total%1$d[lane];\n"
              "total%1$d[lane] = %2$s;\n",
              i, total.initial);
        });
    const std::string level = StrFormat(
        "%1$sif (digits %% %2$d != 0 || level == %3$d) {\n%4$sbreak;\n}\n"
        "digits /= %2$d;\n",
        VectorLoop(lanes_, TakeLevel() + ClearLevel()), kBlockTerms,
        levels_ - 1, VectorLoop(lanes_, put_away));
    return "Natural digits = ++blocks;\n" + ForLevels(level);
  }

  std::string ForLevels(std::string_view statements) const {
    return StrFormat("for (int level = 0; level < %d; ++level) {\n%s}\n",
                     levels_, statements);
  }

  // Combines one level with the totals, and leaves the outcome in the totals.
  std::string TakeLevel() const {
    const auto swap_in = [](size_t i, const Body::Total& total) {
      return StrFormat(
          "const %2$s next%1$d = total%1$d[lane];\n"
          "total%1$d[lane] = partial%1$d[level][lane];\n",
          i, total.type);
    };
    return ForTotals(body_, swap_in) + body_.merge;
  }

  std::string ClearLevel() const {
    return ForTotals(body_, [](size_t i, const Body::Total& total) {
      return StrFormat("partial%d[level][lane] = %s;\n", i, total.initial);
    });
  }

  const Body& body_;
  const std::string lanes_;
  int levels_ = 0;
  int64_t terms_in_a_row_ =
      1;  // The terms that the loops so far give each lane.
};

// What the thread numbered `thread` does, where `lanes` threads share a result.
std::string ThreadStatements(const Body& body, int64_t lanes) {
  const size_t count = body.loops.size();
  PartialSums partials(body, 1, DivideUp(body.Iterations(true), lanes));
  std::string text =
      StrCat(Counters(body, count, false, StrCat("thread / ", lanes)),
             body.levels[0], body.levels[1]);
  if (!body.totals.empty()) text += "const Index lane = 0;\n";
  text += ForTotals(body, [](size_t i, const Body::Total& total) {
    return StrFormat("%s total%d[] = {%s};\n", total.type, i, total.initial);
  });
  std::string iteration = Counters(body, count, true, "iteration");
  for (size_t i = 2; i < body.levels.size(); ++i) iteration += body.levels[i];
  const SerialLoop iterations = {"iteration", body.Iterations(true), lanes,
                                 StrCat("thread % ", lanes)};
  StrAppend(&text, partials.Declare(), partials.Repeat(iterations, iteration),
            partials.Collect());
  if (lanes == 1) return text + body.store;
  const std::string nexts =
      ForTotals(body, [](size_t i, const Body::Total& total) {
        return StrFormat("const %s next%d = FromLaterLane(total%d[0], gap);\n",
                         total.type, i, i);
      });
  return StrFormat(
      "%sfor (int gap = %d; gap > 0; gap /= 2) {\n%s%s}\n"
      "if (thread %% %d == 0) {\n%s}\n",
      text, kWarp / 2, nexts, body.merge, kWarp, body.store);
}

}  // namespace

Grid GridOf(const Body& body) {
  constexpr int64_t kEnoughThreads = 8192;
  const int64_t results = body.Iterations(false);
  const bool shares = body.may_reorder && body.Iterations(true) >= 2 * kWarp &&
                      (body.loops.back().is_serial || results < kEnoughThreads);
  const int64_t lanes = shares ? kWarp : 1;
  const int64_t blocks = DivideUp(results * lanes, kBlockThreads);
  if (blocks > INT32_MAX) Unsupported("an array is too large for one kernel");
  return {blocks,
          std::min(kBlockThreads, DivideUp(results * lanes, kWarp) * kWarp),
          lanes};
}

std::string HostNest(const Body& body, const Grid& grid) {
  const size_t last = body.loops.size() - 1;
  const auto [extent, is_serial] = body.loops.back();
  const int64_t tile = TileOf(body);
  const int64_t tiles = is_serial ? 1 : DivideUp(extent, tile);
  const int64_t items =
      body.Iterations(false) / (is_serial ? 1 : extent) * tiles;
  const std::string width =
      extent % tile == 0
          ? StrCat(tile)
          : StrFormat("Minimum<Index>(%d, %d - first)", tile, extent);
  const std::string counter =
      StrFormat("const Index i%d = first + lane;\n", last);

  std::string inner =
      VectorLoop("width", counter + body.levels.back(), extent <= 8);
  PartialSums partials(
      body, tile,
      is_serial ? body.Iterations(true) / extent * DivideUp(extent, tile)
                : body.Iterations(true));
  std::string tile_start = StrCat("const Index width = ", width, ";\n");
  if (is_serial) {
    inner = partials.Repeat({"first", extent, tile}, tile_start + inner);
    tile_start.clear();
  } else {
    tile_start = StrFormat("const Index first = Natural(item) %% %d * %d;\n%s",
                           tiles, tile, tile_start);
  }
  size_t level = body.levels.size() - 1;
  for (size_t i = last; i-- > 0;) {
    if (!body.loops[i].is_serial) continue;
    inner = partials.Repeat({StrCat("i", i), body.loops[i].extent},
                            StrCat(body.levels[--level], inner));
  }
  if (!body.totals.empty()) {
    const std::string start = ForTotals(body, [&](size_t i,
                                                  const Body::Total& total) {
      return StrFormat("alignas(64) %s total%d[%d];\n", total.type, i, tile) +
             VectorLoop(StrCat(tile),
                        StrFormat("total%d[lane] = %s;\n", i, total.initial));
    });
    inner = StrCat(start, partials.Declare(), inner, partials.Collect(),
                   is_serial ? StrCat(FoldLanes(body, tile),
                                      "const Index lane = 0;\n", body.store)
                             : VectorLoop("width", counter + body.store));
  }
  return StrFormat(
      "%sconst Index stop = Share(end, %d, %d);\n"
      "for (Index item = Share(begin, %d, %d); item < stop; ++item) "
      "{\n%s%s%s%s}\n",
      body.levels[0], items, grid.blocks, items, grid.blocks,
      Counters(body, last, false, StrCat("item / ", tiles)), tile_start,
      body.levels[1], inner);
}

std::string CudaNest(const Body& body, const Grid& grid) {
  return StrFormat(
      "const s64 thread = s64(blockIdx.x) * blockDim.x + threadIdx.x;\n"
      "if (thread >= %d) return;\n%s",
      body.Iterations(false) * grid.lanes, ThreadStatements(body, grid.lanes));
}

std::string OneThreadNest(const Body& body) {
  return StrFormat("for (Index thread = 0; thread < %d; ++thread) {\n%s}\n",
                   body.Iterations(false), ThreadStatements(body, 1));
}

}  // namespace sluice::compiler
