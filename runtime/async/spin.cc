#include "sluice/runtime/async/spin.h"

#include <sched.h>

#include <algorithm>
#include <thread>

namespace sluice::internal {

int AvailableCores() {
  static const int kCores = [] {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
      return CPU_COUNT(&allowed);
    }
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  }();
  return kCores;
}

}  // namespace sluice::internal
