#include "sluice/compiler/codegen/host_schedule.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/codegen/scope.h"
#include "sluice/compiler/codegen/totals.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::StrFormat;

// The most of a thread's stack that arrays of kept values may take.
constexpr int64_t kMostKeptBytes = 256 << 10;

// A value that takes this much work is kept for a later pass.
constexpr double kCostlyWork = 16;

// A loop with much more work than this is cut into several. That bounds the
// C++ compiler's time for each, and lets the processor overlap iterations.
constexpr double kWorkOfOneLoop = 192;

constexpr int64_t kShortestTile = 16;

double WorkOfAll(const Body& body, const Scope::Ids& ids) {
  double work = 0;
  for (const int id : ids) work += body.statements[id].work;
  return work;
}

// The loop that is vectorised. If the innermost ones are too short for that, a
// long parallel one just outside them takes their place.
int InnerLoop(const Body& body) {
  const int last = static_cast<int>(body.loops.size()) - 1;
  if (body.SerialLoops() != 0 && body.passes[0].totals.empty()) return last;
  // The C++ compiler interleaves short rows by itself, if their work is light.
  if (body.SerialLoops() == 0 && last <= 1 &&
      WorkOfAll(body, Scope(body).Needed(body.AllRoots())) < kCostlyWork)
    return last;
  // Rows this long are better vectorised by themselves, since they lie in
  // order.
  const int64_t too_long =
      body.loops[last].is_serial ? kShortestTile : kShortestTile / 2;
  int64_t inside = 1;
  for (int i = last; i >= 0 && inside < too_long;
       inside *= body.loops[i--].extent) {
    if (body.loops[i].extent >= kShortestTile)
      return body.loops[i].is_serial ? last : i;
  }
  return last;
}

// A short parallel loop along which an input lies in order, where it does not
// along the innermost. Without one, this gives kNoLoop.
int TransposedLoop(const Body& body) {
  const int last = InnerLoop(body);
  for (const Statement& load : body.statements) {
    if (!load.is_access() || std::abs(load.address.StrideAlong(last)) <= 1)
      continue;
    for (int i = 0; i < last; ++i) {
      if (!body.loops[i].is_serial && body.loops[i].extent <= kShortestTile &&
          load.address.StrideAlong(i) == 1)
        return i;
    }
  }
  return Affine::kNoLoop;
}

// How much of the innermost loop the host takes at a time.
int64_t TileOf(const Body& body) {
  const int64_t extent = body.loops[InnerLoop(body)].extent;
  if (body.loops[InnerLoop(body)].is_serial) {
    if ((!body.may_reorder && !body.scan) || extent < kShortestTile) return 1;
    if (body.scan) return kShortestTile;
    return extent % 64 == 0 || extent > 256 ? 64 : 16;
  }
  // Totals should stay in the L1 cache, as should the lines of a transposed
  // input until the next item. And several threads need several tiles.
  int64_t most = 2048;
  if (body.Iterations(true) > 1 ||
      WorkOfAll(body, Scope(body).Needed(body.AllRoots())) > kWorkOfOneLoop) {
    most = 256;
  }
  if (TransposedLoop(body) != Affine::kNoLoop) most = 128;
  if (extent <= most) return extent;
  for (int64_t tile = most; tile >= most / 8; tile -= 16) {
    if (extent % tile == 0) return tile;
  }
  return most;
}

class HostWriter {
 public:
  HostWriter(const Body& body, int64_t tile, int64_t stack_bytes)
      : body_(body),
        inner_(InnerLoop(body)),
        is_row_(body.loops[inner_].is_serial),
        serial_(body.SerialLoops()),
        tile_(tile),
        stack_bytes_(stack_bytes),
        scope_(body) {
    for (int i = 0; i < std::ssize(body.loops); ++i) {
      if (!body.loops[i].is_serial) continue;
      serial_loops_.push_back(i);
      if (cut_ == Affine::kNoLoop ||
          body.loops[i].extent > body.loops[cut_].extent)
        cut_ = i;
    }
  }

  // An item is one part of one result, or of a tile of them.
  std::string Write(int64_t blocks) {
    const std::vector<Counter> counters = ItemCounters();
    int64_t items = 1;
    for (const Counter& counter : counters) items *= counter.extent;
    const std::string before = scope_.Hoist(body_.AllRoots(), ~LoopSet{0});
    std::string item = TakeApart("item", counters) + (is_row_ ? "" : Width());
    for (size_t i = 0; i < body_.passes.size(); ++i)
      item += body_.scan ? Scan() : Pass(i);
    item += ForResults(body_.final_stores, "");
    return StrFormat(
        "%1$sconst Index stop = Share(end, %2$d, %3$d);\n"
        "for (Index item = Share(begin, %2$d, %3$d); item < stop; ++item) "
        "{\n%4$s}\n",
        before, items, blocks, item);
  }

 private:
  std::vector<Counter> ItemCounters() const {
    std::vector<Counter> counters;
    if (body_.parts > 1) counters.push_back({"part", body_.parts});
    const int transposed = is_row_ ? Affine::kNoLoop : TransposedLoop(body_);
    const auto add = [&](int i) {
      counters.push_back({StrCat("i", i), body_.loops[i].extent});
    };
    for (int i = 0; i < inner_; ++i) {
      if (!body_.loops[i].is_serial && i != transposed) add(i);
    }
    if (!is_row_)
      counters.push_back(
          {"first", DivideUp(body_.loops[inner_].extent, tile_), tile_});
    if (transposed != Affine::kNoLoop) add(transposed);
    for (int i = inner_ + 1; i < std::ssize(body_.loops); ++i) {
      if (!body_.loops[i].is_serial) add(i);
    }
    return counters;
  }

  std::string Width() const {
    const int64_t extent = body_.loops[inner_].extent;
    return extent % tile_ == 0
               ? StrCat("const Index width = ", tile_, ";\n")
               : StrFormat(
                     "const Index width = Minimum<Index>(%d, %d - first);\n",
                     tile_, extent);
  }

  // One loop over the tile.
  std::string Lanes(Scope scope, const Scope::Ids& roots,
                    std::string_view after) const {
    if (roots.empty()) return "";
    return LaneLoop("width",
                    StrCat("const Index i", inner_, " = first + lane;\n",
                           scope.Write(roots), after),
                    body_.loops[inner_].extent <= 8);
  }

  // Runs statements that vary with no serial loop, for each result of the item.
  std::string ForResults(const Scope::Ids& roots, std::string_view after) {
    if (is_row_) return StrCat(scope_.Write(roots), after);
    const std::string fixed = scope_.Hoist(roots, OnlyLoop(inner_));
    return fixed + Lanes(scope_, roots, after);
  }

  // Declares an array for a statement's values if the stack has room, and
  // returns the element `at`. Otherwise it returns nothing.
  std::string NewArray(int id, int64_t size, std::string_view at,
                       std::string& declarations) {
    const Statement& statement = body_.statements[id];
    if (size * statement.bytes > stack_bytes_) return "";
    stack_bytes_ -= size * statement.bytes;
    const std::string name = StrCat("kept", arrays_++);
    absl::StrAppendFormat(
        &declarations,
        "ALIGNED %1$s %2$s_array[%3$d];\n%1$s* const %2$s = %2$s_array;\n",
        statement.stored_type(), name, size);
    return StrCat(name, "[", at, "]");
  }

  // Writes one loop over the tile, which puts `ids` into arrays that `scope`
  // reads from then on. It may be set apart, as a function of its own.
  std::string LanesInto(Scope& scope, const Scope::Ids& ids,
                        bool is_apart = false) {
    Scope before = scope;
    std::string text;
    std::string saves;
    Scope::Ids saved;
    for (const int id : ids) {
      const std::string place = NewArray(id, tile_, "lane", text);
      if (place.empty()) continue;
      StrAppend(&saves, place, " = v", id, ";\n");
      saved.push_back(id);
      scope.Redirect(id, place);
    }
    const std::string loop = Lanes(std::move(before), saved, saves);
    return text +
           (is_apart ? StrCat("[=]() NOT_INLINED {\n", loop, "}();\n") : loop);
  }

  // Like Lanes, but it cuts long work into several loops.
  std::string LongLanes(Scope scope, const Scope::Ids& roots,
                        std::string_view after) {
    const Scope::Ids needed = scope.Needed(roots);
    double left = WorkOfAll(body_, needed);
    std::vector<int> inner_user(body_.statements.size(), kNoStatement);
    for (const int id : needed) {
      const Statement& statement = body_.statements[id];
      for (const int used : statement.expression.uses) inner_user[used] = id;
      if (statement.stored != kNoStatement) inner_user[statement.stored] = id;
    }
    std::string text;
    Scope::Ids piece;
    double work = 0;
    for (const int id : needed) {
      const Statement& statement = body_.statements[id];
      if (tile_ < kShortestTile || statement.kind != Statement::Kind::kValue ||
          statement.bytes == 0 || scope.IsAtHand(id))
        continue;
      piece.push_back(id);
      work += statement.work;
      left -= statement.work;
      if (work < kWorkOfOneLoop || left < kWorkOfOneLoop / 2) continue;
      std::erase_if(piece, [&](int done) {
        return inner_user[done] <= id && std::ranges::count(roots, done) == 0;
      });
      text += LanesInto(scope, piece, /*is_apart=*/true);
      piece.clear();
      work = 0;
    }
    return text + Lanes(std::move(scope), roots, after);
  }

  SerialLoop LoopNumbered(int i) const {
    const int64_t extent = body_.loops[i].extent;
    const int64_t step = i == inner_ ? tile_ : 1;
    SerialLoop loop = {i == inner_ ? "first" : StrCat("i", i),
                       DivideUp(extent, step), "0", StrCat(extent), step};
    if (body_.parts == 1 || i != cut_) return loop;
    loop.iterations = DivideUp(loop.iterations, body_.parts);
    loop.start = StrCat("part * ", loop.iterations * step);
    loop.end = StrFormat("Minimum<Index>((part + 1) * %d, %d)",
                         loop.iterations * step, extent);
    return loop;
  }

  // Where the iteration's value lies among those of the whole item.
  std::string PlaceInItem() const {
    std::string place = "0";
    for (const int i : serial_loops_)
      place = StrFormat("(%s) * %d + i%d", place, body_.loops[i].extent, i);
    return is_row_ ? place : StrFormat("(%s) * %d + lane", place, tile_);
  }

  // The costly values of one pass from which later passes go on.
  Scope::Ids CostlyForLater(size_t pass) const {
    std::vector<bool> is_now(body_.statements.size());
    for (const int id : scope_.Needed(body_.passes[pass].roots))
      is_now[id] = true;
    std::vector<bool> is_used(body_.statements.size());
    for (size_t later = pass + 1; later < body_.passes.size(); ++later) {
      for (const int id : scope_.Needed(body_.passes[later].roots)) {
        if (is_now[id]) continue;
        for (const int used : body_.statements[id].expression.uses)
          is_used[used] = true;
      }
    }
    Scope::Ids costly;
    for (int id = 0; id < std::ssize(is_now); ++id) {
      const Statement& statement = body_.statements[id];
      if (is_now[id] && is_used[id] && !scope_.IsAtHand(id) &&
          statement.bytes > 0 && statement.chain_work >= kCostlyWork &&
          (statement.expression.loops & serial_) != 0) {
        costly.push_back(id);
      }
    }
    return costly;
  }

  // What comes before the serial loops of a pass.
  std::string BeforeLoops(const Scope::Ids& roots) {
    std::string text = scope_.Hoist(roots, serial_ | OnlyLoop(inner_));
    if (!is_row_ && serial_ != 0)
      text += LanesInto(scope_, scope_.WorthKeeping(roots, serial_));
    return text;
  }

  std::string Pass(size_t number) {
    const LoopPass& pass = body_.passes[number];
    int64_t terms = 1;
    for (const int i : serial_loops_) terms *= LoopNumbered(i).iterations;
    Totals totals(pass, tile_, terms);
    std::string text = scope_.Write(totals.Initials());
    text += BeforeLoops(pass.roots) + totals.Declare();

    Scope inner = scope_;
    Scope::Ids roots = pass.roots;
    std::string saves;
    for (const int id : CostlyForLater(number)) {
      const std::string place =
          NewArray(id, body_.Iterations(true) * (is_row_ ? 1 : tile_),
                   PlaceInItem(), text);
      if (place.empty()) continue;
      StrAppend(&saves, place, " = v", id, ";\n");
      roots.push_back(id);
      scope_.Redirect(id, place);
    }
    std::vector<std::string> starts;
    LoopSet inside = serial_;
    for (const int i : serial_loops_) {
      inside &= ~OnlyLoop(i);
      starts.push_back(i == inner_
                           ? Width()
                           : inner.Hoist(roots, inside | OnlyLoop(inner_)));
    }
    std::string nest = LongLanes(inner, roots, saves + totals.AddTerms());
    for (size_t i = starts.size(); i-- > 0;) {
      nest = totals.Repeat(LoopNumbered(serial_loops_[i]),
                           StrCat(starts[i], nest));
    }
    totals.Publish(scope_, is_row_ || tile_ == 1 ? "0" : "lane");
    // A loop this short is unrolled before it could be vectorised.
    if (body_.Iterations(true) > 4)
      nest += totals.ForEach("SETTLE(total$0);\n");
    return StrCat(text, nest, totals.Collect(),
                  is_row_ ? totals.FoldLanes() : "");
  }

  std::string Scan() {
    const Body::Scan& scan = *body_.scan;
    const Scope::Ids& roots = body_.passes[0].roots;
    const std::string at = is_row_ ? "0" : "lane";
    std::string text = DeclareCarried(scan, is_row_ ? 1 : tile_);
    text += ForResults({scan.total.initial}, StrFormat("carried[%s] = v%d;\n",
                                                       at, scan.total.initial));
    text += BeforeLoops(roots);

    // Along a row, a tile stops at the end of the innermost loop or the part.
    std::vector<Counter> counters;
    for (const int i : serial_loops_)
      counters.push_back(
          {i == inner_ ? "first" : StrCat("i", i), body_.loops[i].extent});
    std::string step = TakeApart("done", counters);
    if (is_row_) {
      absl::StrAppendFormat(&step,
                            "const Index width = Minimum<Index>(%d, "
                            "Minimum<Index>(%d - first, length - done));\n",
                            tile_, body_.loops[inner_].extent);
    }
    Scope inner = scope_;
    step += inner.Hoist(roots, OnlyLoop(inner_));
    StrAppend(&step, "ALIGNED ", scan.total.type, " running[", tile_, "];\n",
              Lanes(inner, {scan.total.term},
                    StrFormat("running[lane] = v%d;\n", scan.total.term)));
    if (is_row_) {
      // The tile is scanned by itself, so that tiles need not wait for each
      // other.
      absl::StrAppendFormat(
          &step,
          "for (Index lane = 1; lane < width; ++lane) {\nrunning[lane] = "
          "%1$s(running[lane - 1], running[lane]);\n}\n"
          "const %2$s all = running[width - 1];\n",
          scan.function, scan.total.type);
      inner.Redirect(scan.total.result, CarriedWith(scan, at, "running[lane]"));
    } else {
      step += LaneLoop("width", AddToCarried(scan, at, "running[lane]"));
      inner.Redirect(scan.total.result, CarriedWith(scan, at, scan.identity));
    }

    step += Lanes(inner, {roots.begin() + 1, roots.end()}, "");
    if (is_row_) step += AddToCarried(scan, at, "all");
    const std::string start =
        body_.parts > 1 ? StrCat("part * ", scan.part_length) : "0";
    return StrFormat(
        "%1$sconst Index length = Minimum<Index>(%2$s + %3$d, %4$d);\n"
        "for (Index done = %2$s; done < length;) {\n%5$sdone += %6$s;\n}\n",
        text, start, scan.part_length, body_.Iterations(true), step,
        is_row_ ? "width" : "1");
  }

  const Body& body_;
  const int inner_;
  const bool is_row_;  // The innermost loop is serial.
  const LoopSet serial_;
  const int64_t tile_;
  int64_t stack_bytes_;  // What is left for arrays.
  Scope scope_;          // That of an item.
  std::vector<int> serial_loops_;
  int cut_ =
      Affine::kNoLoop;  // The serial loop that a reduction's parts share.
  int arrays_ = 0;
};

}  // namespace

std::string HostSchedule(const Body& body, int64_t blocks) {
  return HostWriter(body, TileOf(body), kMostKeptBytes).Write(blocks);
}

std::string OneThreadSchedule(const Body& body) {
  return "const s64 begin = 0, end = 1;\n" +
         HostWriter(body, /*tile=*/1, /*stack_bytes=*/0).Write(1);
}

}  // namespace sluice::compiler
