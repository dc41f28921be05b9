#ifndef SLUICE_CPU_LIBRARY_PARALLEL_H_
#define SLUICE_CPU_LIBRARY_PARALLEL_H_

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "sluice/runtime/async/thread_pool.h"

namespace sluice::cpu {

inline int ThreadsOf(const internal::ThreadPool* pool) {
  return pool == nullptr ? 1 : pool->max_threads();
}

// The range from 0 to `length`, cut into nearly equal parts, none of them empty
// unless the range is.
class Parts {
 public:
  Parts(int64_t length, double worthwhile, int64_t most)
      : length_(length),
        count_(static_cast<int64_t>(std::clamp<double>(
            worthwhile, 1, std::clamp<int64_t>(length, 1, most)))) {}

  int64_t count() const { return count_; }

  // Calls `body(part, begin, end)` for each part.
  void Run(internal::ThreadPool* pool,
           absl::FunctionRef<void(int64_t, int64_t, int64_t)> body) const {
    if (count_ == 1) return body(0, 0, length_);
    const auto run = [&](int64_t i) { body(i, Begin(i), Begin(i + 1)); };
    if (pool != nullptr) return pool->ParallelFor(count_, run);
    for (int64_t i = 0; i < count_; ++i) run(i);
  }

 private:
  int64_t Begin(int64_t i) const {
    return length_ / count_ * i + std::min(i, length_ % count_);
  }

  int64_t length_;
  int64_t count_;
};

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_LIBRARY_PARALLEL_H_
