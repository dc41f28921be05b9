// Cuts a range of work into equal parts for a pool's threads. The parts start
// on multiples of 16, so that they share no cache line and fill whole vectors.

#ifndef SLUICE_CPU_PARTITION_H_
#define SLUICE_CPU_PARTITION_H_

#include <algorithm>
#include <cstdint>

#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/base/size_class.h"

namespace sluice::cpu {

// The least work that is worth handing to another thread: about 10 µs.
inline constexpr double kCostPerPart = 100e3;

class Partition {
 public:
  Partition(int64_t length, double worthwhile_parts, int max_parts)
      : length_(length) {
    const auto parts = static_cast<int64_t>(
        std::clamp<double>(worthwhile_parts, 1, max_parts));
    part_ = parts == 1
                ? length
                : internal::RoundUp<int64_t>(
                      std::max<int64_t>((length + parts - 1) / parts, 1), 16);
  }

  // Calls `body(begin, end)` for each part.
  template <typename Body>
  void Run(internal::ThreadPool& pool, Body body) const {
    if (part_ >= length_) {
      body(0, length_);
      return;
    }
    pool.ParallelFor((length_ + part_ - 1) / part_, [&](int64_t i) {
      body(i * part_, std::min(length_, (i + 1) * part_));
    });
  }

 private:
  int64_t length_;
  int64_t part_;
};

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_PARTITION_H_
