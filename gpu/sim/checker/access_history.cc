#include "sluice/gpu/sim/checker/access_history.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "sluice/gpu/sim/checker/intervals.h"
#include "sluice/gpu/sim/checker/order.h"

namespace sluice::sim {

std::optional<Conflict> AccessHistory::Add(const Moment& now, Interval bytes,
                                           bool writes) {
  std::optional<Conflict> conflict = FindConflict(now, bytes, writes);
  if (writes) ForgetOverwritten(now, bytes);

  const Operation& operation = *now.operation;
  auto lane = std::ranges::find(lanes_, operation.timeline, &Lane::timeline);
  if (lane == lanes_.end()) {
    lane = lanes_.insert(lane, {operation.timeline, operation.info.on_host()});
  }
  Accesses& accesses = writes ? lane->writes : lane->reads;
  accesses.last.Assign(bytes, now.operation);
  accesses.latest_tick = operation.tick;
  return conflict;
}

std::optional<Conflict> AccessHistory::FindConflict(const Moment& now,
                                                    Interval bytes,
                                                    bool writes) const {
  const auto unordered = [&](const OperationRef& earlier) {
    return !earlier->IsBefore(now.clock);
  };
  // The latest conflict makes the best report: waiting for it fixes the most.
  std::optional<Conflict> latest;
  const auto search = [&](const Lane& lane, bool in_writes) {
    const Accesses& accesses = in_writes ? lane.writes : lane.reads;
    if (now.clock.Knows(*lane.timeline, accesses.latest_tick)) return;
    const auto found = accesses.last.FindIf(bytes, unordered);
    if (found &&
        (!latest || found->value->info.id > latest->earlier->info.id)) {
      latest = {found->value, in_writes, found->interval};
    }
  };
  for (const Lane& lane : lanes_) {
    if (lane.on_host && now.operation->info.on_host()) continue;
    search(lane, /*in_writes=*/true);
    if (writes) search(lane, /*in_writes=*/false);
  }
  return latest;
}

void AccessHistory::ForgetOverwritten(const Moment& now, Interval bytes) {
  for (Lane& lane : lanes_) {
    // A host write cannot stand in for a stream's access, because the next host
    // access is not checked against it.
    const uint64_t latest =
        std::max(lane.reads.latest_tick, lane.writes.latest_tick);
    if (now.operation->info.on_host() &&
        !(lane.on_host && now.clock.Knows(*lane.timeline, latest))) {
      continue;
    }
    lane.reads.last.Erase(bytes);
    lane.writes.last.Erase(bytes);
  }
  std::erase_if(lanes_, [](const Lane& lane) {
    return lane.reads.last.empty() && lane.writes.last.empty();
  });
}

}  // namespace sluice::sim
