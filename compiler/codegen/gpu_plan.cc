#include "sluice/compiler/codegen/gpu_plan.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/compiler/codegen/gpu_vectors.h"

namespace sluice::compiler {
namespace {

// Half of the threads that an H100 holds.
constexpr int64_t kEnoughThreads = kMultiprocessors * 1024;

// A team repeats only while this many elements are being loaded at one time.
constexpr int64_t kEnoughInFlight = 1 << 18;

// Holding more than this leaves room for few threads.
constexpr int64_t kUsualHeldWords = 48;

// The warps of a team exchange their totals through this much shared memory.
constexpr int64_t kMostExchangedBytes = 32 << 10;

int64_t PowerOfTwoFrom(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
}

class TeamPlanner {
 public:
  TeamPlanner(const Body& body, const ArgumentOffsets& offsets)
      : body_(body),
        offsets_(offsets),
        ids_(Scope(body).Needed(body.AllRoots())),
        loads_(EarlyLoads(body, ids_)) {}

  TeamPlan Run() && {
    FindMainAccess();
    OrderLoops();
    plan_.is_row = body_.loops[plan_.vector_loop()].is_serial;
    if (!plan_.is_row || may_share())
      plan_.width = WidestVector(body_, plan_.vector_loop(), ids_, offsets_);
    const Vectors vectors(body_, plan_.vector_loop(), plan_.width);
    for (const int id : loads_) {
      if ((body_.statements[id].expression.loops & body_.SerialLoops()) != 0)
        words_ += vectors.WordsOf(id);
    }
    ListSteps(vectors);
    ChooseRepeats();
    ListTeams(vectors);
    if (plan_.is_row && body_.may_reorder && plan_.step_counters.size() == 1 &&
        !vectors.is_ragged() && plan_.steps > kSectorBytes / 2 &&
        RowsAreMisaligned()) {
      plan_.misaligned = main_;
    }
    ChooseMembers();
    ChooseBlocks();
    return std::move(plan_);
  }

 private:
  bool may_share() const { return body_.may_reorder || body_.scan; }
  // Steps that must come in order may depend on each other through memory, as a
  // scatter's do.
  bool may_load_ahead() const { return body_.may_reorder; }
  const Statement& main() const { return body_.statements[main_]; }

  // How many bytes an access moves if no element is touched twice.
  int64_t FootprintOf(const Statement& access) const {
    int64_t bytes = access.bytes;
    for (int i = 0; i < std::ssize(body_.loops); ++i) {
      if ((access.expression.loops & OnlyLoop(i)) != 0)
        bytes *= body_.loops[i].extent;
    }
    return bytes;
  }

  void FindMainAccess() {
    for (const int id : ids_) {
      const Statement& access = body_.statements[id];
      if (access.is_access() &&
          (main_ == kNoStatement || FootprintOf(access) > FootprintOf(main())))
        main_ = id;
    }
  }

  // A reduction that stores nothing else goes through its largest input in the
  // order in which that lies, even if it is transposed.
  void OrderLoops() {
    plan_.order.resize(body_.loops.size());
    std::iota(plan_.order.begin(), plan_.order.end(), 0);
    const auto stride = [&](int loop) {
      return std::abs(main().address.StrideAlong(loop));
    };
    const LoopPass& last = body_.passes.back();
    if (body_.may_reorder && last.roots.size() == last.totals.size() &&
        std::ranges::all_of(plan_.order, stride)) {
      std::ranges::stable_sort(plan_.order, std::greater(), stride);
    }
  }

  bool RowsAreMisaligned() const {
    const int loop = plan_.vector_loop();
    return main().address.IsOfCounters() &&
           main().address.StrideAlong(loop) == 1 &&
           main().address.Without(loop).Divisor() * main().bytes %
                   kSectorBytes !=
               0;
  }

  Counter CounterOf(int loop, const Vectors& vectors) const {
    if (loop == plan_.vector_loop()) return vectors.First();
    if (loop == plan_.repeated_loop) return {"base", plan_.repeat_stride};
    return {absl::StrCat("i", loop), body_.loops[loop].extent};
  }

  void ListSteps(const Vectors& vectors) {
    for (const int loop : plan_.order) {
      if (!body_.loops[loop].is_serial) continue;
      plan_.step_counters.push_back(CounterOf(loop, vectors));
      plan_.steps *= plan_.step_counters.back().extent;
    }
    part_steps_ = body_.scan ? DivideUp(body_.scan->part_length,
                                        plan_.is_row ? plan_.width : 1)
                             : DivideUp(plan_.steps, body_.parts);
  }

  // The share of the kernel's bytes that it would ask for again and again,
  // unless a team repeated this loop.
  double RereadShare(int loop) const {
    const bool can_hold =
        may_load_ahead() &&
        DivideUp(part_steps_, may_share() ? kLargestTeam : 1) * words_ <=
            kUsualHeldWords;
    double reread = 0;
    double rest = 1;
    for (const int id : ids_) {
      const Statement& access = body_.statements[id];
      const LoopSet loops = access.expression.loops;
      if (!access.is_access() || (loops & OnlyLoop(plan_.vector_loop())) == 0)
        continue;
      const bool is_serial = (loops & body_.SerialLoops()) != 0;
      const bool is_fixed =
          (loops & OnlyLoop(loop)) == 0 && (can_hold || !is_serial);
      (is_fixed ? reread : rest) +=
          1024.0 * access.bytes * (is_serial ? part_steps_ : 1);
    }
    return reread / rest;
  }

  void ChooseRepeats() {
    constexpr double kTolerated = 1.0 / 32;
    constexpr double kMostRepeats = 32;
    const int64_t results = body_.Iterations(false);
    const int64_t most =
        std::min(results * body_.Iterations(true) / kEnoughInFlight,
                 results * body_.parts / (2 * kMultiprocessors));
    double best_saving = 0;
    for (const int loop : plan_.order) {
      const auto [extent, is_serial, is_sorted] = body_.loops[loop];
      if (is_serial || loop == plan_.vector_loop()) continue;
      const double share = RereadShare(loop);
      const int64_t repeats = std::min(
          {most, extent,
           static_cast<int64_t>(std::min(kMostRepeats, share / kTolerated))});
      if (repeats < 2 || share - share / repeats <= best_saving) continue;
      best_saving = share - share / repeats;
      plan_.repeated_loop = loop;
      plan_.repeat_stride = DivideUp(extent, repeats);
      // Each repeat must start at the same place in a sector.
      const int64_t row_bytes = main().address.StrideAlong(loop) * main().bytes;
      plan_.repeat_stride = std::min(
          extent, RoundUp(plan_.repeat_stride,
                          kSectorBytes / std::gcd(row_bytes, kSectorBytes)));
      plan_.repeats = DivideUp(extent, plan_.repeat_stride);
    }
  }

  void ListTeams(const Vectors& vectors) {
    std::vector<Counter>& counters = plan_.team_counters;
    for (const int loop : plan_.order) {
      if (!body_.loops[loop].is_serial)
        counters.push_back(CounterOf(loop, vectors));
    }
    // These teams take elements that lie side by side.
    auto adjacent = counters.end();
    for (auto loop = plan_.order.rbegin();
         loop != plan_.order.rend() && !body_.loops[*loop].is_serial; ++loop) {
      side_by_side_ *= (--adjacent)->extent;
    }
    if (body_.parts > 1) {
      counters.insert(adjacent, {"part", body_.parts});
      if (!plan_.is_row && !body_.scan) side_by_side_ *= body_.parts;
    }
    // A few columns are padded, so that a warp covers whole rows of them.
    if (may_share() && side_by_side_ < kWarp && !plan_.is_row &&
        side_by_side_ == counters.back().extent) {
      side_by_side_ = counters.back().extent = PowerOfTwoFrom(side_by_side_);
    }
    for (const Counter& counter : counters) plan_.teams *= counter.extent;
  }

  // Whether the threads' totals fit in shared memory.
  bool CanExchange(int64_t members, int64_t gap) const {
    int64_t bytes = 0;
    for (const LoopPass& pass : body_.passes) {
      for (const Total& total : pass.totals) bytes += total.bytes;
    }
    return members * gap <= kWarp ||
           kLargestTeam / kWarp * gap * bytes <= kMostExchangedBytes;
  }

  // How many neighbouring threads it takes to cover that many bytes.
  int64_t ThreadsFor(int64_t bytes) const {
    return DivideUp(bytes, plan_.width * main().bytes);
  }

  // The least team that reads whole sectors. Several short rows share a warp,
  // so that few threads idle and a sector where two rows meet is read once.
  int64_t FewestMembers() const {
    constexpr int64_t kUsualSlots = 8;
    const int64_t most =
        std::min(kWarp / plan_.gap, PowerOfTwoFrom(part_steps_));
    if (!plan_.is_row ||
        (RowsAreMisaligned() && plan_.misaligned == kNoStatement))
      return most;
    const int64_t bytes =
        plan_.misaligned == kNoStatement ? 4 * kSectorBytes : kSectorBytes;
    return std::min(
        most, std::max(ThreadsFor(bytes),
                       PowerOfTwoFrom(DivideUp(part_steps_, kUsualSlots))));
  }

  // Doubles the team while the GPU lacks threads, or a member lacks registers.
  void GrowTeam(bool wants_to_hold) {
    int64_t& members = plan_.members;
    int64_t& gap = plan_.gap;
    // A strip that straddles sectors wastes less if it is wider.
    const bool is_large =
        body_.Iterations(true) * body_.Iterations(false) >= kLargeArray;
    const bool can_be_wide =
        !is_large ||
        plan_.teams >= kMultiprocessors * ThreadsFor(2 * kSectorBytes);
    const int64_t narrowest = ThreadsFor(
        RowsAreMisaligned() && can_be_wide ? 2 * kSectorBytes : kSectorBytes);
    const bool may_fit =
        DivideUp(part_steps_ * std::min(gap, narrowest), kLargestTeam) *
            words_ <=
        kMostHeldWords;
    const auto lacks_registers = [&] {
      return wants_to_hold && may_fit &&
             DivideUp(part_steps_, members) * words_ > kUsualHeldWords;
    };
    // A larger team would waste sectors at the ends of short rows.
    const bool is_short =
        plan_.misaligned != kNoStatement && part_steps_ < 4 * kWarp;
    const int64_t enough = is_short ? kEnoughThreads / 4 : kEnoughThreads;
    while (2 * members <= part_steps_ && CanExchange(2 * members, gap) &&
           (plan_.teams * members < enough || lacks_registers())) {
      if (members * gap == kLargestTeam) {
        // Narrow strips of columns are slower, so they are a last resort.
        const bool lacks_blocks = plan_.teams < kMultiprocessors * gap;
        if (gap <= narrowest || !(lacks_blocks || lacks_registers())) return;
        gap /= 2;
      }
      members *= 2;
    }
  }

  void ChooseMembers() {
    const bool wants_to_hold =
        body_.passes.size() > 1 || (plan_.repeats > 1 && may_load_ahead());
    if (may_share()) {
      plan_.gap = std::min(kWarp, PowerOfTwoFrom(side_by_side_));
      plan_.members = FewestMembers();
      GrowTeam(wants_to_hold);
    }
    if (plan_.members == 1) plan_.gap = 1;
    plan_.slots = DivideUp(part_steps_, plan_.members);
    plan_.holds_all =
        wants_to_hold &&
        plan_.slots * std::max<int64_t>(words_, 1) <= kMostHeldWords;
  }

  void ChooseBlocks() {
    const int64_t least = std::max(kWarp, plan_.members * plan_.gap);
    int64_t threads = std::max(least, kUsualBlock);
    const auto blocks = [&] {
      return DivideUp(plan_.teams * plan_.members, threads);
    };
    while (threads > least && blocks() < 2 * kMultiprocessors) threads /= 2;
    plan_.grid = {blocks(), threads};
  }

  const Body& body_;
  const ArgumentOffsets& offsets_;
  const Scope::Ids ids_;
  const Scope::Ids loads_;
  TeamPlan plan_;
  int main_ = kNoStatement;  // The access that moves the most bytes.
  int64_t words_ = 0;        // The registers that one step's loads take.
  int64_t part_steps_ = 1;
  int64_t side_by_side_ = 1;
};

}  // namespace

TeamPlan PlanTeams(const Body& body, const ArgumentOffsets& offsets) {
  return TeamPlanner(body, offsets).Run();
}

}  // namespace sluice::compiler
