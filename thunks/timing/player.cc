#include "sluice/thunks/timing/player.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "sluice/thunks/loader/schedule.h"
#include "sluice/thunks/timing/clocks.h"
#include "sluice/thunks/timing/score.h"

namespace sluice::internal::timing {
namespace {

// Loops are played out until a run comes to about this many tasks. However
// large the program, a task may be played kLeastPlays times.
constexpr double kPlayedTasks = 50'000;
constexpr double kLeastPlays = 6;
constexpr int64_t kMostPlayedTrips = 128;

// The entries that wait for one Done of host work, which is the first of them.
using Waiting = std::vector<const Score::Entry*>;

// `plays` is how many times each task of the score may be played.
void PlayScore(const Score& score, double plays, Clocks& clocks);

void PlayLoop(const Score::Entry& loop, double plays, Clocks& clocks) {
  const Task& task = *loop.task;
  int depth = 1;
  for (const Score& body : loop.bodies) {
    depth = std::max(depth, body.loop_depth + 1);
  }
  const int64_t played =
      std::min(task.repeats,
               std::clamp<int64_t>(std::llround(std::pow(plays, 1.0 / depth)),
                                   1, kMostPlayedTrips));
  const double inner = std::max(plays / std::max<int64_t>(played, 1), 1.0);
  Clocks::Readings half_way;
  for (int64_t trip = 0; trip < played; ++trip) {
    if (trip == played / 2) half_way = clocks.readings();
    PlayScore(loop.bodies[0], inner, clocks);
    if (task.kind != Task::Kind::kWhile) continue;
    clocks.ReadSelector(task);
    PlayScore(loop.bodies[1], inner, clocks);
  }
  if (played < task.repeats) {
    const int64_t measured = played - played / 2;
    clocks.Extrapolate(half_way,
                       static_cast<double>(task.repeats - played) /
                           static_cast<double>(measured),
                       task);
  }
  if (task.kind != Task::Kind::kWhile) return;
  // Conditions that nest would take twice as long to play at each level.
  if (loop.bodies[0].loop_depth == 0) PlayScore(loop.bodies[0], 1, clocks);
  clocks.ReadSelector(task);
}

void PlayEntry(const Score::Entry& entry, double plays, Clocks& clocks) {
  if (entry.task->kind == Task::Kind::kBranch) {
    clocks.ReadSelector(*entry.task);
    PlayScore(entry.bodies[0], plays, clocks);
  } else if (!entry.bodies.empty()) {
    PlayLoop(entry, plays, clocks);
  } else {
    clocks.Take(entry);
  }
}

void PlayScore(const Score& score, double plays, Clocks& clocks) {
  // Dones are finished in their order, so those that wait have the levels from
  // `finished` + 1 on.
  int64_t finished = 0;
  std::deque<Waiting> waiting;
  size_t deferred_steps = 0;
  const auto finish_oldest = [&] {
    for (const Score::Entry* entry : waiting.front()) {
      PlayEntry(*entry, plays, clocks);
      deferred_steps -= !entry->joins_graph;
    }
    waiting.pop_front();
    ++finished;
  };
  for (const Score::Entry& entry : score.entries) {
    while (!waiting.empty() &&
           (deferred_steps >= kMaxDeferred ||
            !clocks.WouldWaitAt(*waiting.front().front()->task))) {
      finish_oldest();
    }
    if (entry.level <= finished) {
      PlayEntry(entry, plays, clocks);
      continue;
    }
    if (entry.task->kind == Task::Kind::kHostDone) waiting.emplace_back();
    waiting[entry.level - finished - 1].push_back(&entry);
    deferred_steps += !entry.joins_graph;
  }
  while (!waiting.empty()) finish_oldest();
}

}  // namespace

Prediction Play(const Tasks& tasks, const Machine& machine,
                bool keeps_timeline) {
  const Score score = MakeScore(tasks, machine);
  Clocks clocks(machine, keeps_timeline);
  PlayScore(score, std::max(kLeastPlays, kPlayedTasks / (score.size + 1.0)),
            clocks);
  return std::move(clocks).Finish();
}

}  // namespace sluice::internal::timing
