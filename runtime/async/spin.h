// Short busy waits, which make a hand-off between two cores about fifty times
// faster than a sleep and a wake-up.

#ifndef SLUICE_RUNTIME_ASYNC_SPIN_H_
#define SLUICE_RUNTIME_ASYNC_SPIN_H_

#include <chrono>

namespace sluice::internal {

// The cores that this process may run on.
int AvailableCores();

inline void CpuRelax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Polls `done` for about `limit`, and returns whether it became true.
template <typename Predicate>
bool SpinFor(std::chrono::nanoseconds limit, Predicate done) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline;
  for (bool first = true;; first = false) {
    for (int i = 0; i < 16; ++i) {
      if (done()) return true;
      CpuRelax();
    }
    const Clock::time_point now = Clock::now();
    if (first) deadline = now + limit;
    if (now >= deadline) return false;
  }
}

// Spins only while that pays. After each miss it sits out twice as many waits,
// so long waits, a crowded machine or a single core cost next to nothing.
// One instance serves one thread.
class AdaptiveSpinner {
 public:
  // Whether this wait should spin. Call it once per wait.
  bool ShouldSpin() {
    if (waits_to_skip_ == 0) return AvailableCores() > 1;
    --waits_to_skip_;
    return false;
  }

  template <typename Predicate>
  bool Spin(Predicate done) {
    if (SpinFor(kLimit, done)) {
      penalty_ /= 2;
      return true;
    }
    waits_to_skip_ = penalty_;
    if (penalty_ < kMaxPenalty) penalty_ = 2 * penalty_ + 1;
    return false;
  }

 private:
  // Long enough to cover the other thread's wake-up.
  static constexpr std::chrono::microseconds kLimit{50};
  static constexpr int kMaxPenalty = 63;

  int waits_to_skip_ = 0;
  int penalty_ = 0;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_SPIN_H_
