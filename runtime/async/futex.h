// Sleeping on a word of memory. Neither call orders memory.

#ifndef SLUICE_RUNTIME_ASYNC_FUTEX_H_
#define SLUICE_RUNTIME_ASYNC_FUTEX_H_

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <ctime>

namespace sluice::internal {

using FutexWord = std::atomic<uint32_t>;

// Sleeps if the word still holds `seen`. It may return for no reason.
inline void FutexWait(FutexWord& word, uint32_t seen,
                      const timespec* timeout = nullptr) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, timeout);
}

// Only the address is used, so the word may be gone by now.
inline void FutexWakeAll(const FutexWord* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_FUTEX_H_
