// A lock for sections of a few instructions, with one condition to wait on.
//
// Unlocking is a plain store, so a section costs a third of what it does with a
// std::mutex. The price is that a contender spins and yields instead of
// sleeping: nothing may block while it holds the lock, except through Wait.

#ifndef SLUICE_RUNTIME_BUFFERS_MONITOR_H_
#define SLUICE_RUNTIME_BUFFERS_MONITOR_H_

#include <atomic>

namespace sluice::internal {

class Monitor {
 public:
  void lock() {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      LockSlowly();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

  // Both are called with the lock held.

  // Sleeps, without the lock, until `done()` is true.
  template <typename Predicate>
  void Wait(Predicate done) {
    while (!done()) [[unlikely]]
      Sleep();
  }
  void NotifyAll() {
    if (sleepers_ > 0) [[unlikely]]
      Wake();
  }

 private:
  void LockSlowly();
  void Sleep();
  void Wake();

  std::atomic<bool> locked_{false};
  int sleepers_ = 0;
  std::atomic<int> wake_ups_{0};
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BUFFERS_MONITOR_H_
