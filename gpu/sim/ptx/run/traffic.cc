#include "sluice/gpu/sim/ptx/run/traffic.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace sluice::sim::ptx {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

// The distinct units of memory that the lanes start in.
absl::InlinedVector<uint64_t, kWarpSize> DistinctUnits(const Targets& targets,
                                                       Lanes lanes,
                                                       int unit_bytes) {
  absl::InlinedVector<uint64_t, kWarpSize> units;
  ForEachLane(lanes, [&](int lane) {
    if (targets.windows[lane]->is_constant) return;
    units.push_back(targets.addresses[lane] / unit_bytes);
  });
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

// Wide accesses are served half a warp or a quarter of one at a time.
int CountBankConflicts(const Targets& targets, int bytes) {
  const int unit_bytes = std::max(bytes, kBankBytes);
  const int lanes_at_once = kBanks * kBankBytes / unit_bytes;
  int conflicts = 0;
  for (int first = 0; first < kWarpSize; first += lanes_at_once) {
    const Lanes lanes = kAllLanes >> (kWarpSize - lanes_at_once) << first;
    std::array<int, kBanks> wanted = {};
    for (const uint64_t unit :
         DistinctUnits(targets, targets.shared & lanes, unit_bytes)) {
      ++wanted[unit % lanes_at_once];
    }
    conflicts += std::max(std::ranges::max(wanted) - 1, 0);
  }
  return conflicts;
}

}  // namespace

void CountTraffic(const Targets& targets, int bytes, bool writes,
                  Counts& counts) {
  // An aligned access never crosses from one sector into the next.
  (writes ? counts.store_sector_bytes : counts.load_sector_bytes) +=
      kSectorBytes *
      std::ssize(DistinctUnits(targets, targets.global, kSectorBytes));
  if (targets.shared == 0) return;
  ++counts.shared_requests;
  counts.bank_conflicts += CountBankConflicts(targets, bytes);
}

}  // namespace sluice::sim::ptx
