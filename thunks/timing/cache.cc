#include "sluice/thunks/timing/cache.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace sluice::internal::timing {
namespace {

// More than any cache holds, and little enough to be added up exactly.
constexpr double kFlushingBytes = 1e11;

double TrafficOf(const Task& task) {
  double bytes = task.work.bytes + 2 * task.bytes;
  for (const Tasks& body : task.bodies) {
    for (const Task& inner : body) bytes += TrafficOf(inner);
  }
  return std::min(bytes * std::max<int64_t>(task.repeats, 1), kFlushingBytes);
}

}  // namespace

// It rises from none at half of the cache's size to all at twice its size.
double MissedShare(double bytes_since, const Machine::Processor& processor) {
  if (processor.cache_bytes == 0) return 1;
  return std::clamp(0.5 + std::log2(bytes_since / processor.cache_bytes) / 2,
                    0.0, 1.0);
}

std::vector<double> MissedShares(const Tasks& tasks,
                                 const Machine::Processor& processor) {
  std::vector<double> shares(tasks.size(), 1);
  if (processor.cache_bytes == 0) return shares;
  std::vector<double> traffic;
  double whole = 0;
  for (const Task& task : tasks) whole += traffic.emplace_back(TrafficOf(task));

  // By array: the traffic before the task that last touched it. An array that
  // has no entry was touched by the previous pass.
  absl::flat_hash_map<std::pair<const void*, int64_t>, double> touched;
  double so_far = 0;
  for (size_t i = 0; i < tasks.size(); ++i) {
    double missed = 0;
    double all = 0;
    for (const Task::Access& access : tasks[i].accesses) {
      const auto [last, is_new] =
          touched.try_emplace({access.buffer, access.offset}, so_far);
      // Where an output will lie is not known before memory is packed, so that
      // counts as having been used by the task before.
      const double since = access.is_only_written ? 2 * traffic[i]
                           : is_new               ? whole
                                                  : so_far - last->second;
      last->second = so_far;
      const double bytes = std::min(access.bytes, traffic[i]);
      missed += bytes * MissedShare(std::max({since, traffic[i], access.bytes}),
                                    processor);
      all += bytes;
    }
    shares[i] = all > 0 ? missed / all : MissedShare(traffic[i], processor);
    so_far += traffic[i];
  }
  return shares;
}

}  // namespace sluice::internal::timing
