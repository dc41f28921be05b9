#include "sluice/compiler/codegen/gpu_teams.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/codegen/gpu_plan.h"
#include "sluice/compiler/codegen/gpu_vectors.h"
#include "sluice/compiler/codegen/scope.h"
#include "sluice/compiler/codegen/totals.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;
using absl::StrCat;
using absl::StrFormat;

struct StepRange {
  std::string start;
  std::string end;
  int64_t stride;
};

// A team of one leaves when it has no work. A larger one must still take part
// in its block's exchanges, so it has `is_live` unset and touches no element.
class TeamWriter {
 public:
  TeamWriter(const Body& body, const TeamPlan& plan)
      : body_(body),
        plan_(plan),
        vectors_(body, plan.vector_loop(), plan.width),
        serial_(body.SerialLoops()),
        scope_(body) {}

  std::string Write() {
    std::string text =
        StrCat(FindTeam(), Turn(), "const bool is_live = has_work;\n");
    if (plan_.repeated_loop == Affine::kNoLoop) return text + Results();
    const int loop = plan_.repeated_loop;
    const int64_t extent = body_.loops[loop].extent;
    text += LoadAhead(OnlyLoop(loop));
    return StrFormat(
        "%1$s#pragma unroll 1\nfor (Index repeat = 0; repeat < %2$d; ++repeat) "
        "{\n"
        "const bool is_live = has_work && base + repeat * %3$d < %4$d;\n%5$s"
        "const Index i%6$d = Minimum<Index>(base + repeat * %3$d, %4$d - "
        "1);\n%7$s}\n",
        text, plan_.repeats, plan_.repeat_stride, extent,
        is_alone() ? "if (!is_live) return;\n" : "", loop, Results());
  }

 private:
  bool is_alone() const { return plan_.members == 1; }
  int64_t lanes_of_results() const { return plan_.is_row ? 1 : plan_.width; }
  std::string_view lane_of_result() const {
    return plan_.is_row ? "0" : "lane";
  }

  // Every counter is within its loop, even for a team that has no work.
  std::string FindTeam() const {
    std::string text = StrFormat(
        "const Natural team = Natural(blockIdx.x) * %1$d + threadIdx.x / %2$d "
        "* %3$d + threadIdx.x %% %3$d;\n"
        "const Index member = threadIdx.x / %3$d %% %4$d;\nbool has_work = "
        "team < %5$d;\n",
        plan_.teams_in_block(), plan_.members * plan_.gap, plan_.gap,
        plan_.members, plan_.teams);
    std::vector<Counter> counters = plan_.team_counters;
    const bool is_padded =
        !plan_.is_row && counters.back().extent != vectors_.steps();
    if (is_padded) counters.back().name = "padded";
    text += TakeApart(
        is_alone() ? "team"
                   : StrCat("Minimum<Natural>(team, ", plan_.teams - 1, ")"),
        counters);
    if (is_padded) {
      StrAppendFormat(&text,
                      "has_work &= padded <= %1$d;\nconst Index first = "
                      "Minimum<Index>(padded, %1$d);\n",
                      (vectors_.steps() - 1) * plan_.width);
    }
    return StrCat(text, is_alone() ? "if (!has_work) return;\n" : "",
                  plan_.is_row ? "" : vectors_.Count());
  }

  // How many vectors of the row come before its first whole sector.
  std::string Turn() const {
    if (plan_.misaligned == kNoStatement) return "";
    const Statement& access = body_.statements[plan_.misaligned];
    return StrFormat(
        "Index turn;\n{\n%sturn = Natural(-(%s)) %% %d / %d;\n}\n",
        plan_.repeated_loop == Affine::kNoLoop
            ? ""
            : StrCat("const Index i", plan_.repeated_loop, " = base;\n"),
        access.address.Without(plan_.vector_loop()).ToExpression().text,
        kSectorBytes / access.bytes, plan_.width);
  }

  // The loads still to be made for `roots`, if they vary with none of
  // `not_with` and, as asked, with a serial loop or with none.
  Scope::Ids LoadsFor(const Scope::Ids& roots, bool is_serial,
                      LoopSet not_with = 0) const {
    Scope::Ids loads = EarlyLoads(body_, scope_.Needed(roots));
    std::erase_if(loads, [&](int id) {
      const LoopSet loops = body_.statements[id].expression.loops;
      return scope_.IsAtHand(id) || (loops & not_with) != 0 ||
             ((loops & serial_) != 0) != is_serial;
    });
    return loads;
  }

  // Makes all the loads that can come before the passes.
  std::string LoadAhead(LoopSet not_with) {
    const Scope::Ids roots =
        body_.scan ? body_.passes[0].roots : body_.AllRoots();
    const Scope::Ids fixed = LoadsFor(roots, /*is_serial=*/false, not_with);
    std::string text =
        vectors_.Declare(fixed) + If("is_live", vectors_.Load(scope_, fixed));
    if (!plan_.holds_all) return text;
    const Scope::Ids held = LoadsFor(roots, /*is_serial=*/true, not_with);
    if (held.empty()) return text;
    return StrCat(text, vectors_.Declare(held, plan_.slots),
                  ForSlots(InSlot(vectors_.Load(scope_, held, "slot"))));
  }

  // A member's steps. A scan's part is a range of them, and a reduction's parts
  // take turns in such a way that neighbouring threads stay side by side.
  StepRange Steps() const {
    StepRange steps = {"member", StrCat(plan_.steps), plan_.members};
    if (body_.parts == 1) return steps;
    if (body_.scan) {
      const int64_t length =
          body_.scan->part_length / (plan_.is_row ? plan_.width : 1);
      steps.start = StrFormat("part * %d + member", length);
      steps.end =
          StrFormat("Minimum<Index>((part + 1) * %d, %d)", length, plan_.steps);
      return steps;
    }
    steps.start = plan_.is_row ? StrFormat("part * %d + member", plan_.members)
                               : StrFormat("member * %d + part", body_.parts);
    steps.stride *= body_.parts;
    return steps;
  }

  std::string DeclareStep() const {
    return StrFormat("const Index step = %s + slot * %d;\n", Steps().start,
                     Steps().stride);
  }

  // Declares the serial loops' counters, from `step`.
  std::string StepCounters() const {
    if (plan_.misaligned != kNoStatement) {
      return StrFormat(
          "const Index first = (step + turn - (step + turn < %1$d ? 0 : %1$d)) "
          "* %2$d;\n",
          plan_.steps, plan_.width);
    }
    return TakeApart("step", plan_.step_counters) +
           (plan_.is_row ? vectors_.Count() : "");
  }

  std::string ForSlots(std::string_view statements) const {
    return StrFormat(
        "#pragma unroll%s\nfor (Index slot = 0; slot < %d; ++slot) {\n%s}\n",
        plan_.holds_all ? "" : " 1", plan_.slots, statements);
  }

  // Runs the statements if the member has a step in this slot.
  std::string InSlot(std::string_view statements) const {
    return If("", DeclareStep() + If("is_live && step < " + Steps().end,
                                     StrCat(StepCounters(), statements)));
  }

  // Runs statements that vary with no serial loop, for each result of the team.
  std::string ForResults(const Scope::Ids& roots,
                         std::string_view after = "") const {
    if (roots.empty()) return "";
    return If("", plan_.is_row ? StrCat(Scope(scope_).Write(roots), after)
                               : vectors_.Lanes(scope_, roots, after));
  }

  // Computes what a pass needs that is the same in all its steps.
  std::string BeforeSteps(const Scope::Ids& roots) {
    if (serial_ == 0) return "";
    std::string text =
        scope_.Hoist(roots, serial_ | OnlyLoop(plan_.vector_loop()));
    const Scope::Ids kept = scope_.WorthKeeping(roots, serial_);
    std::string saves;
    for (const int id : kept) {
      StrAppendFormat(&text, "%s kept%d[%d];\n", body_.statements[id].type, id,
                      plan_.width);
      StrAppendFormat(&saves, "kept%1$d[lane] = v%1$d;\n", id);
    }
    text += vectors_.Lanes(scope_, kept, saves);
    for (const int id : kept) scope_.Redirect(id, StrCat("kept", id, "[lane]"));
    return text;
  }

  std::string Results() {
    std::string text = LoadAhead(0);
    if (body_.scan) {
      text += Scan(*body_.scan);
    } else {
      for (const LoopPass& pass : body_.passes) text += Pass(pass);
    }
    // A result may overwrite an input that all the members have read.
    if (!is_alone() && !body_.final_stores.empty()) text += "__syncwarp();\n";
    return text + If("is_live && member == 0", ForResults(body_.final_stores));
  }

  std::string Pass(const LoopPass& pass) {
    Totals totals(pass, plan_.width, plan_.slots);
    std::string text = scope_.Write(totals.Initials());
    text += BeforeSteps(pass.roots) + totals.Declare();
    const Scope::Ids loads = LoadsFor(pass.roots, /*is_serial=*/true);
    Scope inner = scope_;
    std::string step = vectors_.Declare(loads) + vectors_.Load(inner, loads);
    step += vectors_.Lanes(inner, pass.roots, totals.AddTerms());
    if (serial_ == 0) {
      text += step;
    } else if (plan_.holds_all) {
      text += ForSlots(InSlot(step) + totals.EndIteration("slot"));
    } else {
      // All members go through the full slots together, so that their accesses
      // stay side by side. Unrolling a short step keeps several loads in
      // flight.
      constexpr size_t kShortStep = 32;
      const int64_t full = plan_.steps / Steps().stride;
      const SerialLoop slots = {
          "slot",
          full,
          "0",
          StrCat(full),
          1,
          StrCat("#pragma unroll ",
                 inner.Needed(pass.roots).size() <= kShortStep ? 4 : 1, "\n")};
      text +=
          If("is_live",
             totals.Repeat(slots, StrCat(DeclareStep(), StepCounters(), step)));
      if (full < plan_.slots)
        text +=
            If("", StrCat("const Index slot = ", full, ";\n", InSlot(step)));
    }
    totals.Publish(scope_, lane_of_result());
    return StrCat(text, totals.Collect(),
                  plan_.is_row ? totals.FoldLanes() : "",
                  pass.totals.empty() ? "" : Exchange(totals));
  }

  // Gives every member the combination of all their totals: first within each
  // warp, and then between the warps, in order.
  std::string Exchange(const Totals& totals) const {
    if (is_alone()) return "";
    const int64_t span = plan_.members * plan_.gap;
    std::string text;
    if (plan_.gap < kWarp) {
      text = StrFormat(
          "#pragma unroll\nfor (int gap = %d; gap < %d; gap *= 2) {\n%s}\n",
          plan_.gap, std::min(span, kWarp),
          totals.Merge("FromThread(total$0[lane], threadIdx.x ^ gap)"));
    }
    if (span > kWarp) {
      StrAppendFormat(
          &text,
          "%1$sconst int start = threadIdx.x / %2$d * %3$d + threadIdx.x %% "
          "%4$d;\n"
          "if (threadIdx.x %% 32 < %4$d) {\n%5$s}\n__syncthreads();\n%6$s"
          "#pragma unroll\nfor (int other = %4$d; other < %3$d; other += %4$d) "
          "{\n%7$s}\n__syncthreads();\n",
          totals.ForEach(StrCat("__shared__ $1 shared$0[",
                                plan_.grid.threads / kWarp * plan_.gap,
                                "];\n")),
          span, span / kWarp * plan_.gap, plan_.gap,
          totals.ForEach(StrFormat("shared$0[threadIdx.x / 32 * %1$d + "
                                   "threadIdx.x %% 32] = total$0[lane];\n",
                                   plan_.gap)),
          totals.ForEach("total$0[lane] = shared$0[start];\n"),
          totals.Merge("shared$0[start + other]"));
    }
    return LaneLoop(StrCat(lanes_of_results()), text);
  }

  // In each round, the members scan one step each and carry their total on.
  std::string Scan(const Body::Scan& scan) {
    const Scope::Ids& roots = body_.passes[0].roots;
    const std::string& type = scan.total.type;
    const std::string width = StrCat(plan_.width);
    const auto across = [&](std::string_view mine) {
      return StrFormat(
          "%1$s all;\nconst %1$s before = ScanTeam<%2$d, %3$d, %1$s>(%4$s, "
          "%5$s, all, shared, "
          "[](%1$s a, %1$s b) { return %6$s(a, b); });\n",
          type, plan_.members, plan_.gap, mine, scan.identity, scan.function);
    };
    // The first member finds where the part starts from, and tells the others.
    const std::string results = StrCat(lanes_of_results());
    std::string text = StrCat(
        DeclareCarried(scan, lanes_of_results()),
        StrFormat("__shared__ %s shared[%d];\n", type,
                  plan_.grid.threads / kWarp * plan_.gap),
        LaneLoop(results, StrCat("carried[lane] = ", scan.identity, ";\n")),
        If("member == 0",
           ForResults({scan.total.initial},
                      StrFormat("carried[%s] = v%d;\n", lane_of_result(),
                                scan.total.initial))),
        LaneLoop(results, across("carried[lane]") + "carried[lane] = all;\n"));
    text += BeforeSteps(roots);

    const Scope::Ids loads = LoadsFor(roots, /*is_serial=*/true);
    std::string round = StrCat(
        vectors_.Declare(loads), type, " running[", width, "];\n",
        LaneLoop(width, StrCat("running[lane] = ", scan.identity, ";\n")));
    const std::string load = vectors_.Load(scope_, loads);
    round += InSlot(load + vectors_.Lanes(scope_, {scan.total.term},
                                          StrFormat("running[lane] = v%d;\n",
                                                    scan.total.term)));
    const std::string finish =
        StrCat("running[lane] = ",
               CarriedWith(scan, lane_of_result(),
                           StrCat(scan.function, "(before, running[lane])")),
               ";\n");
    const std::string carry = AddToCarried(scan, lane_of_result(), "all");
    if (plan_.is_row) {
      StrAppend(
          &round,
          LaneLoop(width, StrFormat("if (lane > 0) running[lane] = "
                                    "%s(running[lane - 1], running[lane]);\n",
                                    scan.function)),
          across(StrCat("running[", plan_.width - 1, "]")),
          LaneLoop(width, finish), carry);
    } else {
      round += LaneLoop(width, StrCat(across("running[lane]"), finish, carry));
    }
    scope_.Redirect(scan.total.result, "running[lane]");
    return text +
           ForSlots(round + InSlot(vectors_.Lanes(
                                scope_, {roots.begin() + 1, roots.end()})));
  }

  const Body& body_;
  const TeamPlan& plan_;
  const Vectors vectors_;
  const LoopSet serial_;
  Scope scope_;
};

// Whether elementwise work is best done a row at a time. Without vectors, each
// warp would ask for a row's own scalars for every few elements.
bool IsBestByRows(const Body& body, const TeamPlan& plan) {
  const int loop = plan.vector_loop();
  const int64_t extent = body.loops[loop].extent;
  const auto is_of_row = [&](const Statement& load) {
    return load.kind == Statement::Kind::kLoad && load.expression.loops != 0 &&
           (load.expression.loops & OnlyLoop(loop)) == 0;
  };
  return body.SerialLoops() == 0 && body.passes[0].totals.empty() &&
         plan.width <= 2 && extent >= 4 * kWarp &&
         body.Iterations(false) / extent >= 2 * kMultiprocessors &&
         std::ranges::any_of(body.statements, is_of_row);
}

}  // namespace

GpuKernel TeamSchedule(const Body& body, const ArgumentOffsets& offsets) {
  const TeamPlan plan = PlanTeams(body, offsets);
  if (IsBestByRows(body, plan)) {
    Body by_rows = body;
    by_rows.loops.back().is_serial = true;
    by_rows.may_reorder = true;
    return TeamSchedule(by_rows, offsets);
  }
  return {plan.grid, TeamWriter(body, plan).Write()};
}

}  // namespace sluice::compiler
