#include "sluice/runtime/buffers/monitor.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "sluice/runtime/async/spin.h"

namespace sluice::internal {

void Monitor::LockSlowly() {
  for (int attempt = 0; locked_.load(std::memory_order_relaxed) ||
                        locked_.exchange(true, std::memory_order_acquire);
       ++attempt) {
    // The holder may have lost its core, even to a thread of higher priority.
    if (attempt < 64) {
      CpuRelax();
    } else if (attempt < 128) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

void Monitor::Sleep() {
  ++sleepers_;
  const int seen = wake_ups_.load();
  unlock();
  wake_ups_.wait(seen);
  lock();
  --sleepers_;
}

void Monitor::Wake() {
  ++wake_ups_;
  wake_ups_.notify_all();
}

}  // namespace sluice::internal
