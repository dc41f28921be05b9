#include "sluice/compiler/fit/recompute.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <queue>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "sluice/compiler/fit/profile.h"

namespace sluice::compiler {
namespace {

constexpr int kShortestWait = 8;     // In steps.
constexpr size_t kMostRemade = 24;   // For one drop.
constexpr double kCrowded = 1. / 4;  // Of the budget.

// An input this much smaller than a dropped value is kept for it.
constexpr double kWorthKeeping = 1. / 8;

// A sum in a loop, or a scatter, could take any time and memory.
bool CanRepeat(const PlanStep& step) {
  return step.node() != nullptr && !step.runs_on_host && !step.has_effects() &&
         !step.updates() && step.instruction->regions.empty();
}

// Drops the steps whose outputs nothing reads any more.
void RemoveDeadSteps(Steps& steps) {
  std::vector<int> is_read = steps.FindResults();
  std::vector<PlanStep> live;
  for (PlanStep& step : std::views::reverse(steps.steps)) {
    if (!step.has_effects() &&
        std::ranges::all_of(step.outputs, [&](const Made& output) {
          return is_read[output.value] == kNone;
        })) {
      continue;
    }
    for (const Use& input : step.inputs) is_read[input.value] = 0;
    live.push_back(std::move(step));
  }
  std::ranges::reverse(live);
  steps.steps = std::move(live);
}

}  // namespace

class Recomputation::Ranker {
 public:
  Ranker(const Steps& steps, double budget, double group_share)
      : steps_(steps),
        budget_(budget),
        group_share_(group_share),
        makers_(steps.FindMakers()),
        readers_(steps.FindReaders()),
        results_(steps.FindResults()),
        waits_(steps.values.size()),
        groups_(steps.values.size()),
        extents_(steps.values.size()),
        waiting_bytes_(steps.steps.size() + 1),
        is_remade_(steps.values.size()),
        users_(steps.values.size()) {
    std::iota(groups_.begin(), groups_.end(), 0);
    FindWaits();
  }

  std::vector<Drop> Run() {
    // Of equal prices, the longest wait goes first.
    using Entry = std::tuple<double, int, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    for (int i = 0; i < std::ssize(waits_); ++i) {
      if (!Waits(i)) continue;
      if (const std::optional<Offer> offer = OfferFor(i)) {
        queue.emplace(offer->price, waits_[i].begin - waits_[i].end, i);
      }
    }
    std::vector<Drop> drops;
    for (; !queue.empty(); queue.pop()) {
      const int value = std::get<2>(queue.top());
      const std::optional<Offer> offer = OfferFor(value);
      if (offer && JoinGroups(*offer)) {
        drops.push_back({value, waits_[value].end, offer->remade});
      }
    }
    return drops;
  }

 private:
  struct Offer {
    std::vector<int> remade;
    std::vector<int> sources;  // The other values that making those reads.
    double price = 0;
  };

  bool Waits(int value) const { return waits_[value].end > 0; }

  void FindWaits() {
    MemoryProfile live(static_cast<int>(steps_.steps.size()));
    for (int i = 0; i < std::ssize(waits_); ++i) {
      if (makers_[i] == kNone || readers_[i].empty()) continue;
      live.Add({makers_[i], readers_[i].back() + 1}, steps_.values[i].bytes);
    }
    for (int i = 0; i < std::ssize(waits_); ++i) {
      if (makers_[i] == kNone || steps_.values[i].is_tiny()) continue;
      Span longest;
      for (int previous = makers_[i]; const int reader : readers_[i]) {
        if (reader - previous > longest.end - longest.begin)
          longest = {previous, reader};
        previous = reader;
      }
      if (longest.end - longest.begin >= kShortestWait &&
          live.Peak(longest) > kCrowded * budget_) {
        waits_[i] = longest;
        waiting_bytes_[makers_[i] + 1] += steps_.values[i].bytes;
      }
    }
    std::partial_sum(waiting_bytes_.begin(), waiting_bytes_.end(),
                     waiting_bytes_.begin());
  }

  // Whether `source` is there anyway when `value` is needed again.
  bool IsAtHand(int source, int value) const {
    const int middle = std::midpoint(waits_[value].begin, waits_[value].end);
    return makers_[source] == kNone || is_remade_[source] ||
           readers_[source].back() >= middle;
  }

  std::optional<Offer> OfferFor(int value) const {
    if (!CanRepeat(steps_.steps[makers_[value]]) || is_remade_[value] ||
        results_[value] != kNone) {
      return std::nullopt;
    }
    Offer offer = {.remade = {value}};
    const double bytes = steps_.values[value].bytes;
    double saved = bytes;
    double seconds = 0;
    for (size_t i = 0; i < offer.remade.size(); ++i) {
      const PlanStep& step = steps_.steps[makers_[offer.remade[i]]];
      seconds += step.seconds;
      for (const Use& input : step.inputs) {
        const int source = input.value;
        if (std::ranges::count(offer.remade, source) > 0) continue;
        const double size = steps_.values[source].bytes;
        if (IsAtHand(source, value)) {
          offer.sources.push_back(source);
        } else if (size <= kWorthKeeping * bytes ||
                   offer.remade.size() >= kMostRemade ||
                   !CanRepeat(steps_.steps[makers_[source]])) {
          saved -= size;
        } else {
          offer.remade.push_back(source);
        }
      }
    }
    if (saved < bytes / 4) return std::nullopt;
    offer.price = seconds / saved;
    return offer;
  }

  int GroupOf(int value) {
    while (groups_[value] != value)
      value = groups_[value] = groups_[groups_[value]];
    return value;
  }

  // Takes the offer, unless that would make a group too large. A group counts
  // all candidates that are made among its own, since those may join it later.
  bool JoinGroups(const Offer& offer) {
    const int value = offer.remade[0];
    std::vector<int> neighbours;
    for (const int source : offer.sources) {
      if (is_remade_[source]) neighbours.push_back(GroupOf(source));
    }
    for (const int remade : offer.remade) {
      for (const int user : users_[remade]) neighbours.push_back(GroupOf(user));
    }
    std::ranges::sort(neighbours);
    neighbours.erase(std::ranges::unique(neighbours).begin(), neighbours.end());
    Span extent = {makers_[value], makers_[value] + 1};
    for (const int group : neighbours) {
      extent = {std::min(extent.begin, extents_[group].begin),
                std::max(extent.end, extents_[group].end)};
    }
    const double bytes =
        waiting_bytes_[extent.end] - waiting_bytes_[extent.begin];
    // The earlier a group, the fewer checkpoints are left when it comes back.
    const double lateness =
        waiting_bytes_[extent.begin] / waiting_bytes_.back();
    const double most = group_share_ * budget_ * (1.5 - lateness);
    if (!neighbours.empty() && bytes > most) return false;

    for (const int group : neighbours) groups_[group] = value;
    for (const int remade : offer.remade) {
      groups_[remade] = value;
      is_remade_[remade] = true;
    }
    extents_[value] = extent;
    for (const int source : offer.sources) users_[source].push_back(value);
    return true;
  }

  const Steps& steps_;
  const double budget_;
  const double group_share_;
  const std::vector<int> makers_;
  const std::vector<std::vector<int>> readers_;
  const std::vector<int> results_;
  // The rest are by value.
  std::vector<Span> waits_;    // Empty unless it is a candidate.
  std::vector<int> groups_;    // A union-find forest.
  std::vector<Span> extents_;  // Of a group: the steps that first made it.
  std::vector<double>
      waiting_bytes_;  // By step: of the candidates made before it.
  std::vector<bool> is_remade_;
  std::vector<std::vector<int>> users_;  // The dropped values made from it.
};

Recomputation::Recomputation(const Steps& steps, double budget,
                             double group_share)
    : steps_(steps), drops_(Ranker(steps, budget, group_share).Run()) {}

Steps Recomputation::Apply(double share) const {
  double bytes = 0;
  for (const Drop& drop : drops_) bytes += steps_.values[drop.value].bytes;
  bytes *= share;
  // By value: the step from which its second making is the one that is read.
  const int never = static_cast<int>(steps_.steps.size());
  std::vector<int> dropped_until(steps_.values.size(), never);
  std::vector<bool> is_remade(steps_.values.size());
  for (const Drop& drop : drops_) {
    if (bytes <= 0) break;
    bytes -= steps_.values[drop.value].bytes;
    dropped_until[drop.value] = drop.needed_at;
    for (const int value : drop.remade) is_remade[value] = true;
  }

  const std::vector<int> makers = steps_.FindMakers();
  const std::vector<std::vector<int>> readers = steps_.FindReaders();
  Steps result = steps_.WithoutSteps();
  std::vector<int> again(steps_.values.size(), kNone);
  // A source is read as it is if it is still in its first life.
  const auto needs_remaking = [&](int value, int now) {
    return is_remade[value] && again[value] == kNone &&
           std::ranges::none_of(readers[value], [&](int reader) {
             return reader >= now && reader < dropped_until[value];
           });
  };
  const auto remake = [&](int wanted, int now) {
    for (std::vector<int> stack = {wanted}; !stack.empty();) {
      if (again[stack.back()] != kNone) {
        stack.pop_back();
        continue;
      }
      PlanStep step = steps_.steps[makers[stack.back()]];
      const size_t depth = stack.size();
      for (Use& input : step.inputs) {
        if (needs_remaking(input.value, now)) stack.push_back(input.value);
        if (again[input.value] != kNone) input.value = again[input.value];
      }
      if (stack.size() > depth) continue;
      for (Made& output : step.outputs) {
        const int copy = result.AddValueLike(output.value);
        if (is_remade[output.value]) again[output.value] = copy;
        output.value = copy;
      }
      step.is_repeat = true;
      result.steps.push_back(std::move(step));
    }
  };
  for (int i = 0; i < never; ++i) {
    PlanStep step = steps_.steps[i];
    for (Use& input : step.inputs) {
      if (i < dropped_until[input.value]) continue;
      remake(input.value, i);
      input.value = again[input.value];
    }
    result.steps.push_back(std::move(step));
  }
  RemoveDeadSteps(result);
  return result;
}

}  // namespace sluice::compiler
