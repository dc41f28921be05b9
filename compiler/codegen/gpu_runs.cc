#include "sluice/compiler/codegen/gpu_runs.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/codegen/gpu_vectors.h"
#include "sluice/compiler/codegen/scope.h"
#include "sluice/compiler/codegen/totals.h"
#include "sluice/compiler/ir/scatters.h"

namespace sluice::compiler {
namespace {

using absl::StrAppendFormat;
using absl::StrCat;
using absl::StrFormat;

// At each level, an item stands for `stride` sorted updates, from `start` on.
class RunWriter {
 public:
  RunWriter(const Body& body, const ArgumentOffsets& offsets)
      : body_(body),
        runs_(*body.runs),
        roots_(body.passes[0].roots),
        last_(static_cast<int>(body.loops.size()) - 1),
        vectors_(body, last_, WidthFor(offsets)) {
    for (int i = 0; i <= last_; ++i) {
      const Counter counter =
          i == last_ ? vectors_.First()
                     : Counter{StrCat("i", i), body.loops[i].extent};
      (body.loops[i].is_sorted ? positions_ : columns_).push_back(counter);
      if (!body.loops[i].is_sorted) threads_ *= counter.extent;
    }
  }

  std::vector<GpuKernel> Write() const {
    std::vector<GpuKernel> kernels;
    int64_t stride = 1;
    for (size_t level = 0; level < runs_.slices_by_level.size();
         ++level, stride *= kRunPiece) {
      const int64_t items = runs_.slices_by_level[level];
      const std::string text = StrFormat(
          "const Natural thread = Natural(blockIdx.x) * %1$d + threadIdx.x;\n"
          "const Index item = thread / %2$d;\nconst Index column = thread %% "
          "%2$d;\n"
          "if (item >= %3$d) return;\nconst Index start = item * %4$d;\n"
          "const auto* const keys = %5$s;\nconst auto key = keys[start];\n"
          "const bool continues = start > 0 && keys[start - 1] == key;\n%6$s",
          kUsualBlock, threads_, items, stride, runs_.keys,
          TakeApart("column", columns_));
      kernels.push_back(
          {{DivideUp(items * threads_, kUsualBlock), kUsualBlock},
           text + (runs_.slices_by_level.size() == 1 ? WholeRun()
                                                     : Piece(level, stride))});
    }
    return kernels;
  }

 private:
  int64_t WidthFor(const ArgumentOffsets& offsets) const {
    if (body_.loops[last_].is_sorted) return 1;
    int64_t width =
        WidestVector(body_, last_, Scope(body_).Needed(roots_), offsets);
    while (body_.loops[last_].extent % width != 0) width /= 2;
    return width;
  }

  // Runs `roots` for the update at a place in the sorted order.
  std::string At(std::string_view place, Scope scope, const Scope::Ids& roots,
                 std::string_view after = "") const {
    const Scope::Ids loads = EarlyLoads(body_, scope.Needed(roots));
    std::string text =
        StrCat("const Index position = ", runs_.positions, "[", place, "];\n",
               TakeApart("position", positions_), vectors_.Declare(loads));
    text += vectors_.Load(scope, loads);
    return text + vectors_.Lanes(scope, roots, after);
  }

  std::string WholeRun() const {
    const std::string apply = At("next", Scope(body_), roots_);
    const int64_t items = runs_.slices_by_level[0];
    if (runs_.overwrites) {
      return StrFormat(
          "if (item + 1 < %d && keys[item + 1] == key) return;\nconst Index "
          "next = item;\n%s",
          items, apply);
    }
    return StrFormat(
        "if (continues) return;\nfor (Index next = item; next < %d && "
        "keys[next] == key; ++next) {\n%s}\n",
        items, apply);
  }

  // An element of the partial sums that `level` reads.
  std::string PartialSum(size_t level, std::string_view item) const {
    int64_t before = 0;
    for (size_t i = 1; i < level; ++i) before += runs_.slices_by_level[i];
    return StrFormat("sums[((%d + %s) * %d + column) * %d + lane]", before,
                     item, threads_, vectors_.width());
  }

  // The first launch has the sums as an output, so it must write all of them.
  std::string ClearUnusedSums() const {
    std::string text;
    int64_t stride = kRunPiece;
    for (size_t level = 1; level < runs_.slices_by_level.size();
         ++level, stride *= kRunPiece) {
      text += If(
          StrCat("item % ", stride, " == 0",
                 level == 1 ? " && !continues" : ""),
          LaneLoop(StrCat(vectors_.width()),
                   PartialSum(level, StrCat("item / ", stride)) + " = {};\n"));
    }
    return text;
  }

  std::string Piece(size_t level, int64_t stride) const {
    const Total& total = runs_.sums.totals[0];
    const std::string width = StrCat(vectors_.width());
    const auto add = [&](std::string_view term) {
      return StrFormat(
          "const %s next0 = %s;\nif (next == item) {\ntotal0[lane] = next0;\n} "
          "else {\n%s}\n",
          total.type, term, runs_.sums.merge);
    };
    std::string text =
        StrFormat("const bool is_cut = item %% %d == 0;\n", kRunPiece);
    if (level == 0) {
      text += ClearUnusedSums() + "if (continues && !is_cut) return;\n";
    } else {
      // Only an item that continues a run was given a partial sum.
      StrAppendFormat(&text,
                      "if (!continues || (!is_cut && start > %1$d && "
                      "keys[start - %1$d - 1] == key)) return;\n",
                      stride);
    }
    StrAppendFormat(
        &text,
        "%1$s total0[%2$s];\nconst Index limit = Minimum<Index>(item / %3$d * "
        "%3$d + %3$d, %4$d);\n"
        "for (Index next = item; next < limit && keys[next * %5$d] == key; "
        "++next) {\n%6$s}\n",
        total.type, width, kRunPiece, runs_.slices_by_level[level], stride,
        level == 0 ? At("next", Scope(body_), {total.term},
                        add(VariableOf(total.term)))
                   : LaneLoop(width, add(PartialSum(level, "next"))));
    if (level + 1 < runs_.slices_by_level.size()) {
      text += If(
          "continues && is_cut",
          LaneLoop(width, PartialSum(level + 1, StrCat("item / ", kRunPiece)) +
                              " = total0[lane];\n") +
              "return;\n");
    }
    Scope scope(body_);
    scope.Redirect(total.term, "total0[lane]");
    return text + At("start", scope, roots_);
  }

  const Body& body_;
  const Body::Runs& runs_;
  const Scope::Ids& roots_;
  const int last_;
  const Vectors vectors_;
  std::vector<Counter> positions_;
  std::vector<Counter> columns_;
  int64_t threads_ = 1;  // For one item.
};

}  // namespace

std::vector<GpuKernel> RunSchedule(const Body& body,
                                   const ArgumentOffsets& offsets) {
  return RunWriter(body, offsets).Write();
}

}  // namespace sluice::compiler
