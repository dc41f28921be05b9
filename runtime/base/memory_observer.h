// What the runtime tells a race checker that a driver cannot see for itself.
//
// A backend has an observer only on the simulated driver. All methods are
// thread-safe, and ignore memory that the driver did not allocate.

#ifndef SLUICE_RUNTIME_BASE_MEMORY_OBSERVER_H_
#define SLUICE_RUNTIME_BASE_MEMORY_OBSERVER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace sluice::internal {

struct MemoryAccess {
  const void* data;
  size_t size;
  bool writes;  // Otherwise it reads. A range used both ways is listed twice.
};

class MemoryObserver {
 public:
  // Names the stream operations that this thread enqueues from now on.
  virtual void NameWork(std::string_view name) = 0;

  // A run has chosen this body of the conditional or the while loop that has
  // this position in its program.
  virtual void OnEnterBody(int64_t thunk, int body) = 0;

  // Names a range, which may be part of an allocation, until it is freed or
  // named again. Reports give offsets from its start.
  virtual void NameMemory(const void* data, size_t size,
                          std::string_view name) = 0;

  // The calling thread is about to make these accesses, and knows
  // HostOrder::Current(). An error is a finding: the caller must not go on.
  virtual absl::Status OnHostAccess(
      std::string_view name, absl::Span<const MemoryAccess> accesses) = 0;

  // A pool hands out, or takes back, a block of pinned memory that stays
  // allocated as far as the driver can tell. A block that the pool has just
  // allocated is announced too.
  virtual void OnPoolAllocate(void* data, size_t size) = 0;
  virtual void OnPoolFree(void* data, size_t size) = 0;

 protected:
  ~MemoryObserver() = default;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_MEMORY_OBSERVER_H_
