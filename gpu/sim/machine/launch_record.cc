#include "sluice/gpu/sim/machine/launch_record.h"

#include <algorithm>
#include <cstdint>

#include "sluice/gpu/sim/launch/launch_limits.h"

namespace sluice::sim {

int LaunchRecord::multiprocessors() const {
  return static_cast<int>(std::min<int64_t>(blocks(), kMultiprocessors));
}

double LaunchRecord::fill() const {
  const int64_t threads =
      (int64_t{block[0]} * block[1] * block[2] + 31) / 32 * 32;
  const int64_t resident =
      std::min<int64_t>(blocks(), int64_t{kMultiprocessors} *
                                      ResidentBlocks(threads, shared_bytes));
  return static_cast<double>(resident * threads) /
         (kMultiprocessors * kMaxResidentThreads);
}

}  // namespace sluice::sim
