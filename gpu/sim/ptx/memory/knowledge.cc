#include "sluice/gpu/sim/ptx/memory/knowledge.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

namespace sluice::sim::ptx {
namespace {

// Most questions are about a recent hand-off, which is this near the root.
constexpr int kNearbyFacts = 48;

// Gives nothing if the budget runs out first.
std::optional<bool> CoversNearby(const Fact* fact, const ThreadSet& thread,
                                 uint64_t when, int& budget) {
  if (fact == nullptr || fact->latest <= when ||
      (fact->reach.block != ThreadSet::kSeveralBlocks &&
       !fact->reach.Includes(thread))) {
    return false;
  }
  if (fact->Covers(thread, when)) return true;
  if (--budget < 0) return std::nullopt;
  for (const Knowledge& parent : fact->parents) {
    const std::optional<bool> answer =
        CoversNearby(parent.get(), thread, when, budget);
    if (answer != false) return answer;
  }
  return false;
}

}  // namespace

Fact::Fact(ThreadSet threads, uint64_t time, Knowledge first, Knowledge second)
    : threads(threads),
      time(time),
      parents{std::move(first), std::move(second)},
      reach(threads),
      latest(time) {
  for (const Knowledge& parent : parents) {
    if (parent == nullptr) continue;
    if (parent->reach.block != reach.block) {
      reach.block = ThreadSet::kSeveralBlocks;
    }
    reach.warps |= parent->reach.warps;
    reach.lanes |= parent->reach.lanes;
    latest = std::max(latest, parent->latest);
  }
}

// A chain may be as long as the grid, which is too deep for recursion.
Fact::~Fact() {
  std::vector<Knowledge> doomed;
  const auto adopt = [&](const Fact& fact) {
    for (Knowledge& parent : fact.parents) {
      if (parent.use_count() == 1) doomed.push_back(std::move(parent));
      parent = nullptr;
    }
  };
  adopt(*this);
  while (!doomed.empty()) {
    const Knowledge last = std::move(doomed.back());
    doomed.pop_back();
    adopt(*last);
  }
}

Knowledge Join(Knowledge a, Knowledge b) {
  if (a == nullptr || a == b) return b;
  // A thread that spins learns the same thing again and again.
  if (b == nullptr || std::ranges::count(a->parents, b) > 0) return a;
  if (std::ranges::count(b->parents, a) > 0) return b;
  const ThreadSet nobody = {.block = a->reach.block};
  return std::make_shared<Fact>(nobody, 0, std::move(b), std::move(a));
}

bool KnowledgeIndex::Covers(const Knowledge& knowledge, const ThreadSet& thread,
                            uint64_t when, Effort effort) {
  int budget = effort == Effort::kQuick ? kNearbyFacts / 8 : kNearbyFacts;
  if (const auto answer = CoversNearby(knowledge.get(), thread, when, budget)) {
    return *answer;
  }
  if (effort == Effort::kQuick) return false;
  auto* search = std::ranges::find(searches_, knowledge, &Search::root);
  if (search == searches_.end()) {
    search = &searches_[oldest_++ % searches_.size()];
    *search = {.root = knowledge};
    search->frontier.emplace(knowledge->latest, knowledge.get());
  }
  return Continue(*search, thread, when);
}

bool KnowledgeIndex::Continue(Search& search, const ThreadSet& thread,
                              uint64_t when) {
  for (const uint32_t warps : {thread.warps, UINT32_MAX}) {
    const auto found = search.facts.find({thread.block, warps});
    if (found != search.facts.end() &&
        std::ranges::any_of(found->second, [&](const Fact* fact) {
          return fact->Covers(thread, when);
        })) {
      return true;
    }
  }
  while (!search.frontier.empty() && search.frontier.top().first > when) {
    const Fact* fact = search.frontier.top().second;
    search.frontier.pop();
    for (const Knowledge& parent : fact->parents) {
      if (parent != nullptr && search.seen.insert(parent.get()).second) {
        search.frontier.emplace(parent->latest, parent.get());
      }
    }
    const auto& [block, warps, lanes] = fact->threads;
    if (warps == 0) continue;
    search.facts[{block, std::has_single_bit(warps) ? warps : UINT32_MAX}]
        .push_back(fact);
    if (fact->Covers(thread, when)) return true;
  }
  return false;
}

}  // namespace sluice::sim::ptx
