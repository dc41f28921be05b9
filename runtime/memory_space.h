// One kind of memory on one device. It lives as long as its device does, and is
// thread-safe.

#ifndef SLUICE_RUNTIME_MEMORY_SPACE_H_
#define SLUICE_RUNTIME_MEMORY_SPACE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/memory/memory_census.h"
#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/ref.h"

namespace sluice {

class Device;
class RawBuffer;

struct MemoryStats {
  size_t bytes_in_use = 0;  // Borrowed memory is not counted.
  size_t peak_bytes_in_use = 0;
  size_t bytes_cached = 0;  // Free, but kept by a pool. Spaces may share one.
  std::optional<size_t> bytes_limit;
  int64_t allocations = 0;  // So far.
};

class MemorySpace {
 public:
  MemorySpace(const MemorySpace&) = delete;
  MemorySpace& operator=(const MemorySpace&) = delete;
  virtual ~MemorySpace() = default;

  MemoryKind kind() const { return kind_; }
  Device& device() const { return device_; }

  // Whether the host can read and write this memory through a pointer.
  bool is_host_addressable() const { return access_ != Access::kDeviceOnly; }

  // For instance "pinned_host memory of cuda:0".
  std::string ToString() const;

  MemoryStats stats() const;

  // Has `peak_bytes_in_use` start again from what is in use now.
  void ResetPeak() { peak_bytes_in_use_.store(bytes_in_use_.load()); }

  // How much more could be allocated now: what the limit leaves or, if that is
  // less, what a GPU has free, less a thirty-second of its memory for code and
  // libraries. It is empty if neither bounds the space.
  absl::StatusOr<std::optional<size_t>> BytesFree() const;

  // Returns cached memory to the system. On a GPU this may wait for the device.
  absl::Status Trim();

  // Internal.

  enum class Access : uint8_t {
    kDeviceOnly,
    kSpecialHost,   // Host memory that only the backend can allocate.
    kOrdinaryHost,  // Any host memory can stand in, which allows zero-copy.
  };
  Access access() const { return access_; }

  // A buffer with no memory yet. Whoever gives it some resolves `allocation`.
  virtual Ref<RawBuffer> NewRawBuffer(size_t size,
                                      Ref<internal::AsyncValue> allocation) = 0;

  bool has_limit() const { return limit_.has_value(); }
  bool IsWithinLimit(size_t more) const {
    return !limit_ || more <= *limit_ - bytes_in_use_.load();
  }

  // Counts bytes as in use, unless that would pass the limit.
  absl::Status Reserve(size_t size);
  void Unreserve(size_t size);

  // Adds the request, the bytes in use and the limit to a failure's message.
  absl::Status AllocationError(size_t size, const absl::Status& cause) const;

  internal::MemoryCensus& census() { return census_; }

  // Resolves when memory that needs no user code to come back has done so.
  // Null if there is none on its way, or if `wanted` bytes could never fit.
  virtual Ref<internal::AsyncValue> FreesInFlight(size_t wanted);

  // Whether running out is an everyday event: on a GPU, or under a limit.
  bool can_fill_up() const {
    return has_limit() || access_ == Access::kDeviceOnly;
  }

  // While it exists, FreesInFlight has something to wait for. It ends after the
  // continuations that are already due, which may do the freeing. It costs
  // nothing in a space that cannot fill up.
  class ExpectedFree {
   public:
    ExpectedFree() = default;
    explicit ExpectedFree(MemorySpace& space) {
      if (space.can_fill_up()) Begin(space);
    }
    ExpectedFree(ExpectedFree&& other) noexcept
        : space_(std::exchange(other.space_, nullptr)) {}
    ExpectedFree& operator=(ExpectedFree other) noexcept {
      std::swap(space_, other.space_);
      return *this;
    }
    ~ExpectedFree() {
      if (space_ != nullptr) EndSoon();
    }

    void EndNow() {
      if (space_ != nullptr) End(*std::exchange(space_, nullptr));
    }

   private:
    void Begin(MemorySpace& space);
    void EndSoon();
    static void End(MemorySpace& space);

    MemorySpace* space_ = nullptr;  // Holds a reference to the backend.
  };

 protected:
  MemorySpace(Device& device, MemoryKind kind, Access access);

 private:
  virtual size_t CachedBytes() const { return 0; }
  virtual absl::StatusOr<std::optional<size_t>> BytesFreeInHardware() const {
    return std::nullopt;
  }
  virtual absl::Status ReleaseCache() = 0;

  Device& device_;
  const MemoryKind kind_;
  const Access access_;
  const std::optional<size_t> limit_;

  std::atomic<size_t> bytes_in_use_{0};
  std::atomic<size_t> peak_bytes_in_use_{0};
  std::atomic<int64_t> allocations_{0};

  internal::MemoryCensus census_;

  std::mutex mutex_;
  int expected_frees_ = 0;
  Ref<internal::AsyncValue> next_free_;
};

}  // namespace sluice

#endif  // SLUICE_RUNTIME_MEMORY_SPACE_H_
