#include "sluice/compiler/codegen/gpu_tiles.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/codegen/gpu_vectors.h"
#include "sluice/compiler/codegen/scope.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;
using absl::StrCat;
using absl::StrFormat;

constexpr int64_t kMostTileBytes = 47 << 10;
constexpr int64_t kSmallestTile = 1024;  // In elements.

// The length of a tile's runs, in bytes. A run that starts in the middle of a
// sector wastes one, so those are longer.
constexpr int64_t kAlignedRun = 128;
constexpr int64_t kMisalignedRun = 256;

// How an access goes through memory.
struct Walk {
  int access;
  std::vector<int> order;  // The loops that it varies with, outermost first.
};

// The access must have an address made of counters alone.
Walk WalkOf(const Body& body, int access) {
  const auto stride = [&](int loop) {
    return std::abs(body.statements[access].address.StrideAlong(loop));
  };
  Walk walk = {access};
  for (int i = 0; i < std::ssize(body.loops); ++i) {
    if (stride(i) != 0) walk.order.push_back(i);
  }
  std::ranges::stable_sort(walk.order, std::greater(), stride);
  return walk;
}

// How many of the last loops in `order` make one run of neighbours, if each
// takes `extents` iterations.
size_t LoopsInRun(const Statement& access, const std::vector<int>& order,
                  const Dims& extents, int64_t& length) {
  length = 1;
  size_t count = 0;
  for (auto loop = order.rbegin();
       loop != order.rend() && access.address.StrideAlong(*loop) == length;
       ++loop, ++count) {
    length *= extents[*loop];
  }
  return count;
}

class TileWriter {
 public:
  TileWriter(const Body& body, const ArgumentOffsets& offsets)
      : body_(body),
        offsets_(offsets),
        roots_(body.passes[0].roots),
        scope_(body) {
    for (const Loop& loop : body.loops) extents_.push_back(loop.extent);
  }

  std::optional<GpuKernel> Write() {
    FindWalks();
    if (transposed_ == 0 || !ChooseTile()) return std::nullopt;
    std::vector<Counter> origins;
    int64_t blocks = 1;
    for (size_t i = 0; i < tile_.size(); ++i) {
      origins.push_back(
          {StrCat("origin", i), DivideUp(extents_[i], tile_[i]), tile_[i]});
      blocks *= origins.back().extent;
    }
    std::string text = TakeApart("blockIdx.x", origins);
    for (const Walk& walk : staged_) text += Stage(walk);

    Scope::Ids direct = scope_.Needed(roots_);
    std::erase_if(direct, [&](int id) { return scope_.IsAtHand(id); });
    const Vectors vectors = VectorsFor(output_, direct);
    const Scope::Ids loads = EarlyLoads(body_, direct);
    std::string compute = vectors.Declare(loads) + vectors.Load(scope_, loads);
    compute += vectors.Lanes(scope_, roots_);
    return GpuKernel{{blocks, kUsualBlock},
                     StrCat(text, "__syncthreads();\n",
                            Traverse(output_, vectors, compute))};
  }

 private:
  const Statement& AccessOf(const Walk& walk) const {
    return body_.statements[walk.access];
  }

  // Besides the transposed inputs, it stages those that a tile reads
  // repeatedly.
  void FindWalks() {
    output_ = WalkOf(body_, roots_[0]);
    std::vector<Walk> repeated;
    for (const int id : EarlyLoads(body_, scope_.Needed(roots_))) {
      const Statement& load = body_.statements[id];
      if (load.guard != kNoStatement || !load.address.IsOfCounters()) continue;
      Walk walk = WalkOf(body_, id);
      if (walk.order.empty()) continue;
      int64_t run = 0;
      LoopsInRun(load, output_.order, extents_, run);
      if (!std::ranges::is_sorted(walk.order) &&
          run * load.bytes % kSectorBytes != 0) {
        staged_.push_back(std::move(walk));
      } else if (walk.order.size() < extents_.size()) {
        repeated.push_back(std::move(walk));
      }
    }
    transposed_ = staged_.size();
    staged_.insert(staged_.end(), repeated.begin(), repeated.end());
  }

  // Whether some run of the walk starts in the middle of a sector.
  bool IsMisaligned(const Walk& walk) const {
    int64_t length = 0;
    const size_t count = LoopsInRun(AccessOf(walk), walk.order, tile_, length);
    Affine start = AccessOf(walk).address;
    for (size_t i = walk.order.size() - count; i < walk.order.size(); ++i)
      start = start.Without(walk.order[i]);
    return start.Divisor() * AccessOf(walk).bytes % kSectorBytes != 0;
  }

  // Grows the tile until the walk has runs of that many bytes.
  void Lengthen(const Walk& walk, int64_t bytes) {
    int64_t wanted = DivideUp(bytes, AccessOf(walk).bytes);
    for (auto loop = walk.order.rbegin();
         loop != walk.order.rend() && wanted > 1; ++loop) {
      const auto side =
          static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(wanted)));
      tile_[*loop] = std::max(tile_[*loop], std::min(side, extents_[*loop]));
      wanted = DivideUp(wanted, extents_[*loop]);
    }
  }

  // Returns whether the tile fits in shared memory.
  bool TryRuns(int64_t bytes) {
    tile_.assign(extents_.size(), 1);
    Lengthen(output_, bytes);
    for (size_t i = 0; i < transposed_; ++i) Lengthen(staged_[i], bytes);
    int64_t shared = 0;
    for (const Walk& walk : staged_) {
      Dims pitches;
      shared += LayOut(walk, pitches) * AccessOf(walk).bytes + kVectorBytes;
    }
    return shared <= kMostTileBytes;
  }

  bool ChooseTile() {
    const int64_t size = Product(extents_);
    if (size < kSmallestTile) return false;
    int64_t bytes = kAlignedRun;
    TryRuns(bytes);
    if (IsMisaligned(output_) || IsMisaligned(staged_[0]))
      bytes = kMisalignedRun;
    while (TryRuns(bytes) && Product(tile_) < kSmallestTile) bytes *= 2;
    const auto is_too_coarse = [&] {
      return size >= kLargeArray && size / Product(tile_) < kMultiprocessors;
    };
    for (; bytes >= kSectorBytes; bytes /= 2) {
      if (TryRuns(bytes) && !is_too_coarse()) return true;
    }
    return false;
  }

  // Sets how far apart each loop's elements lie in shared memory, and returns
  // their extent. The padding puts the elements of a column in different banks.
  int64_t LayOut(const Walk& walk, Dims& pitches) const {
    const int64_t word = DivideUp(4, AccessOf(walk).bytes);
    pitches.assign(tile_.size(), 0);
    int64_t pitch = 1;
    for (auto loop = walk.order.rbegin(); loop != walk.order.rend(); ++loop) {
      if (tile_[*loop] == 1) continue;
      if (pitch % (16 * word) == 0) pitch += word;
      pitches[*loop] = pitch;
      pitch *= tile_[*loop];
    }
    return pitch;
  }

  Vectors VectorsFor(const Walk& walk, const Scope::Ids& ids) const {
    const int loop = walk.order.back();
    int64_t width = WidestVector(body_, loop, ids, offsets_);
    while (tile_[loop] % width != 0 || extents_[loop] % width != 0) width /= 2;
    return {body_, loop, width};
  }

  // Runs the statements for each vector of the tile, in the walk's order.
  std::string Traverse(const Walk& walk, const Vectors& vectors,
                       std::string_view statements) const {
    const Statement& access = AccessOf(walk);
    int64_t length = 0;
    const size_t in_run =
        std::max<size_t>(1, LoopsInRun(access, walk.order, tile_, length));
    std::vector<Counter> outside;
    std::vector<Counter> inside;
    std::string counters;
    std::string run_start;
    std::string is_within;
    int64_t runs = 1;
    int64_t steps = 1;
    for (size_t i = 0; i < walk.order.size(); ++i) {
      const int loop = walk.order[i];
      const bool is_last = i + 1 == walk.order.size();
      const bool is_inside = i + in_run >= walk.order.size();
      const int64_t step = is_last ? vectors.width() : 1;
      (is_inside ? inside : outside)
          .push_back({StrCat("j", loop), tile_[loop] / step, step});
      (is_inside ? steps : runs) *= tile_[loop] / step;
      const std::string name = is_last ? "first" : StrCat("i", loop);
      StrAppendFormat(&counters, "const Index %1$s = origin%2$d + j%2$d;\n",
                      name, loop);
      StrAppend(&run_start, "const Index i", loop, " = origin", loop,
                is_inside ? "" : StrCat(" + j", loop), ";\n");
      if (extents_[loop] % tile_[loop] != 0)
        StrAppend(&is_within, is_within.empty() ? "" : " && ", name, " < ",
                  extents_[loop]);
    }
    std::string text = StrCat(TakeApart(StrCat("number / ", steps), outside),
                              "Natural step = number % ", steps, ";\n");
    if (length > 1 && IsMisaligned(walk)) {
      // The threads start at the run's first whole sector, and wrap round.
      text += If(
          "", StrFormat("%sstep = (step + Natural(-(%s)) %% %d / %d) %% %d;\n",
                        run_start, access.address.ToExpression().text,
                        kSectorBytes / access.bytes, vectors.width(), steps));
    }
    return StrFormat(
        "#pragma unroll %1$d\nfor (Natural number = threadIdx.x; number < "
        "%2$d; number += %3$d) {\n%4$s%5$s%6$s%7$s}\n",
        walk.access == output_.access ? 1 : 4, runs * steps, kUsualBlock, text,
        TakeApart("step", inside), counters, If(is_within, statements));
  }

  std::string Stage(const Walk& walk) {
    Dims pitches;
    const int64_t size = LayOut(walk, pitches);
    std::string place = StrCat("tile", walk.access, "[0");
    for (const int loop : walk.order) {
      if (pitches[loop] != 0)
        StrAppendFormat(&place, " + (i%1$d - origin%1$d) * %2$d", loop,
                        pitches[loop]);
    }
    place += "]";
    const Scope::Ids load = {walk.access};
    const Vectors vectors = VectorsFor(walk, load);
    Scope inner(body_);
    std::string copy = vectors.Declare(load) + vectors.Load(inner, load);
    copy += vectors.Lanes(inner, load,
                          StrCat(place, " = ", VariableOf(walk.access), ";\n"));
    scope_.Redirect(walk.access, place);
    return StrCat("__shared__ ", AccessOf(walk).type, " tile", walk.access, "[",
                  size, "];\n", Traverse(walk, vectors, copy));
  }

  const Body& body_;
  const ArgumentOffsets& offsets_;
  const Scope::Ids& roots_;
  Scope scope_;
  Dims extents_;
  Dims tile_;  // How many iterations of each loop a block takes.
  Walk output_;
  std::vector<Walk> staged_;
  size_t transposed_ = 0;  // This many of those are transposed, and come first.
};

}  // namespace

std::optional<GpuKernel> TileSchedule(const Body& body,
                                      const ArgumentOffsets& offsets) {
  const LoopPass& pass = body.passes[0];
  if (body.SerialLoops() != 0 || !pass.totals.empty()) return std::nullopt;
  const Statement& store = body.statements[pass.roots[0]];
  if (store.guard != kNoStatement || !store.address.IsOfCounters() ||
      WalkOf(body, pass.roots[0]).order.size() != body.loops.size()) {
    return std::nullopt;
  }
  return TileWriter(body, offsets).Write();
}

}  // namespace sluice::compiler
