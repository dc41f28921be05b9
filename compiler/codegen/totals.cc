#include "sluice/compiler/codegen/totals.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"

namespace sluice::compiler {
namespace {

using absl::StrCat;
using absl::StrFormat;

// How many terms of a long sum are added one after another, as one block.
constexpr int64_t kBlockTerms = 32;

constexpr std::string_view kClearLevel = "partial$0[level][lane] = $2;\n";

}  // namespace

std::string LaneLoop(std::string_view count, std::string_view statements,
                     bool is_short) {
  if (statements.empty()) return "";
  return StrCat(is_short ? "SHORT" : "VECTOR",
                "_LOOP\nfor (Index lane = 0; lane < ", count, "; ++lane) {\n",
                statements, "}\n");
}

std::string SerialLoop::Around(std::string_view statements) const {
  return StrFormat(
      "%6$sfor (Index %1$s = %2$s; %1$s < %3$s; %1$s += %4$d) {\n%5$s}\n",
      counter, start, end, step, statements, pragma);
}

Totals::Totals(const LoopPass& pass, int64_t lanes, int64_t terms)
    : pass_(pass), lanes_(lanes) {
  if (!pass.adds_in_blocks || terms <= 2 * kBlockTerms) return;
  for (; terms > kBlockTerms; terms = DivideUp(terms, kBlockTerms)) ++levels_;
}

Scope::Ids Totals::Initials() const {
  Scope::Ids initials;
  for (const Total& total : pass_.totals) initials.push_back(total.initial);
  return initials;
}

std::string Totals::Declare() const {
  const std::string lanes = StrCat(lanes_);
  std::string text = ForEach(StrCat("ALIGNED $1 total$0[", lanes, "];\n")) +
                     LaneLoop(lanes, ForEach("total$0[lane] = $2;\n"));
  if (levels_ == 0) return text;
  return StrCat(text,
                ForEach(StrCat("$1 partial$0[", levels_, "][", lanes, "];\n")),
                ForLevels(LaneLoop(lanes, ForEach(kClearLevel))),
                "Natural blocks", pass_.totals[0].number, " = 0;\n");
}

std::string Totals::AddTerms() const {
  std::string text;
  for (const Total& total : pass_.totals) {
    absl::StrAppend(&text, "const ", total.type, " next", total.number, " = ",
                    VariableOf(total.term), ";\n");
  }
  return text + pass_.merge;
}

std::string Totals::Repeat(const SerialLoop& loop,
                           std::string_view statements) {
  const int64_t inside = terms_in_a_row_;
  terms_in_a_row_ *= loop.iterations;
  if (levels_ == 0 || inside > kBlockTerms || terms_in_a_row_ <= kBlockTerms) {
    return loop.Around(statements);
  }
  const SerialLoop blocks = {.counter = "block",
                             .start = loop.start,
                             .end = loop.end,
                             .step = kBlockTerms / inside * loop.step};
  SerialLoop block = loop;
  block.start = "block";
  block.end = "limit";
  return blocks.Around(StrCat("const Index limit = Minimum<Index>(block + ",
                              blocks.step, ", ", loop.end, ");\n",
                              block.Around(statements), Carry()));
}

std::string Totals::EndIteration(std::string_view number) const {
  if (levels_ == 0) return "";
  return If(StrCat("(", number, " + 1) % ", kBlockTerms, " == 0"), Carry());
}

std::string Totals::Collect() const {
  return levels_ == 0 ? "" : ForLevels(LaneLoop(StrCat(lanes_), TakeLevel()));
}

std::string Totals::FoldLanes() const {
  std::string text;
  for (int64_t half = lanes_ / 2; half > 0; half /= 2) {
    text += LaneLoop(StrCat(half), Merge(StrCat("total$0[lane + ", half, "]")));
  }
  return text;
}

std::string Totals::Merge(std::string_view format) const {
  return ForEach(StrCat("const $1 next$0 = ", format, ";\n")) + pass_.merge;
}

std::string Totals::ForEach(std::string_view format) const {
  std::string text;
  for (const Total& total : pass_.totals) {
    absl::SubstituteAndAppend(&text, format, total.number, total.type,
                              VariableOf(total.initial));
  }
  return text;
}

void Totals::Publish(Scope& scope, std::string_view lane) const {
  for (const Total& total : pass_.totals) {
    scope.Redirect(total.result, StrCat("total", total.number, "[", lane, "]"));
  }
}

// Adds a finished block's total to level 0, and carries each level that is then
// full into the next.
std::string Totals::Carry() const {
  const std::string lanes = StrCat(lanes_);
  const std::string put_away =
      ForEach("partial$0[level][lane] = total$0[lane];\ntotal$0[lane] = $2;\n");
  const std::string level = StrFormat(
      "%1$sif (digits %% %2$d != 0 || level == %3$d) {\n%4$sbreak;\n}\ndigits "
      "/= %2$d;\n",
      LaneLoop(lanes, TakeLevel() + ForEach(kClearLevel)), kBlockTerms,
      levels_ - 1, LaneLoop(lanes, put_away));
  return StrCat("Natural digits = ++blocks", pass_.totals[0].number, ";\n",
                ForLevels(level));
}

std::string Totals::ForLevels(std::string_view statements) const {
  return StrFormat(
      "LEVEL_LOOP\nfor (int level = 0; level < %d; ++level) {\n%s}\n", levels_,
      statements);
}

// Combines one level with the totals, and leaves the outcome in the totals.
std::string Totals::TakeLevel() const {
  return ForEach(
             "const $1 next$0 = total$0[lane];\ntotal$0[lane] = "
             "partial$0[level][lane];\n") +
         pass_.merge;
}

std::string DeclareCarried(const Body::Scan& scan, int64_t lanes) {
  return StrFormat("%1$s carried[%2$d];\n%3$s", scan.total.type, lanes,
                   scan.is_compensated ? StrFormat("%s lost[%d] = {};\n",
                                                   scan.total.type, lanes)
                                       : "");
}

std::string AddToCarried(const Body::Scan& scan, std::string_view at,
                         std::string_view value) {
  if (scan.is_compensated)
    return StrFormat("AddExactly(carried[%1$s], lost[%1$s], %2$s);\n", at,
                     value);
  return StrFormat("carried[%1$s] = %2$s(carried[%1$s], %3$s);\n", at,
                   scan.function, value);
}

std::string CarriedWith(const Body::Scan& scan, std::string_view at,
                        std::string_view value) {
  if (scan.is_compensated)
    return StrFormat("carried[%1$s] + (lost[%1$s] + %2$s)", at, value);
  return StrFormat("%s(carried[%s], %s)", scan.function, at, value);
}

}  // namespace sluice::compiler
