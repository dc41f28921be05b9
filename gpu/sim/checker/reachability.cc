#include "sluice/gpu/sim/checker/reachability.h"

#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/checker/operation_log.h"

namespace sluice::sim {
namespace {

bool Conflict(const LoggedOperation& a, const LoggedOperation& b) {
  if (a.on_host() && b.on_host()) return false;
  for (const LoggedAccess& x : a.accesses) {
    for (const LoggedAccess& y : b.accesses) {
      if (x.allocation == y.allocation && x.begin < y.end && y.begin < x.end &&
          (x.writes || y.writes)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::set<std::pair<int64_t, int64_t>> Races(const OperationLog& log) {
  std::set<std::pair<int64_t, int64_t>> races;
  // For each operation, a bit for every one that reaches it.
  std::vector<std::vector<uint64_t>> reached_by;
  for (const LoggedOperation& later : log.operations) {
    std::vector<uint64_t>& bits = reached_by.emplace_back(later.id / 64 + 1);
    for (const int64_t id : later.predecessors) {
      for (size_t i = 0; i < reached_by[id].size(); ++i) {
        bits[i] |= reached_by[id][i];
      }
      bits[id / 64] |= uint64_t{1} << (id % 64);
    }
    for (int64_t id = 0; id < later.id; ++id) {
      const bool ordered = (bits[id / 64] >> (id % 64) & 1) != 0;
      if (!ordered && Conflict(log.operations[id], later)) {
        races.emplace(id, later.id);
      }
    }
  }
  return races;
}

}  // namespace sluice::sim
