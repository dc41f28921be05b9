#include "sluice/runtime/memory_space.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/base/fork.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/status_macros.h"

namespace sluice {

using internal::AsyncValue;

MemorySpace::MemorySpace(Device& device, MemoryKind kind, Access access)
    : device_(device),
      kind_(kind),
      access_(access),
      limit_(kind == MemoryKind::kDevice
                 ? device.backend().options().device_memory_limit
                 : std::nullopt) {}

std::string MemorySpace::ToString() const {
  return absl::StrCat(MemoryKindName(kind_), " memory of ", device_.name());
}

MemoryStats MemorySpace::stats() const {
  return {.bytes_in_use = bytes_in_use_.load(),
          .peak_bytes_in_use = peak_bytes_in_use_.load(),
          .bytes_cached = device_.backend().inherited() ? 0 : CachedBytes(),
          .bytes_limit = limit_,
          .allocations = allocations_.load()};
}

absl::StatusOr<std::optional<size_t>> MemorySpace::BytesFree() const {
  if (device_.backend().inherited()) return internal::InheritedHandleError();
  SLUICE_ASSIGN_OR_RETURN(const std::optional<size_t> free,
                          BytesFreeInHardware());
  if (!limit_) return free;
  return std::min(*limit_ - bytes_in_use_.load(), free.value_or(*limit_));
}

absl::Status MemorySpace::Trim() {
  if (device_.backend().inherited()) return internal::InheritedHandleError();
  return ReleaseCache();
}

absl::Status MemorySpace::Reserve(size_t size) {
  const size_t limit = limit_.value_or(size_t{1} << 62);
  size_t in_use = bytes_in_use_.load();
  do {
    if (size > limit - in_use) {
      return AllocationError(size, absl::ResourceExhaustedError(""));
    }
  } while (!bytes_in_use_.compare_exchange_weak(in_use, in_use + size));
  size_t peak = peak_bytes_in_use_.load();
  while (peak < in_use + size &&
         !peak_bytes_in_use_.compare_exchange_weak(peak, in_use + size)) {
  }
  allocations_.fetch_add(1, std::memory_order_relaxed);
  if (internal::Tracing()) internal::TraceMemory(*this);
  return absl::OkStatus();
}

void MemorySpace::Unreserve(size_t size) {
  bytes_in_use_.fetch_sub(size);
  if (internal::Tracing()) internal::TraceMemory(*this);
}

absl::Status MemorySpace::AllocationError(size_t size,
                                          const absl::Status& cause) const {
  std::string message = absl::StrCat(
      "cannot allocate ", size, " bytes in the ", ToString(), ", where ",
      bytes_in_use_.load(), " bytes are in use and ",
      limit_ ? absl::StrCat("the limit is ", *limit_) : "no limit is set");
  if (!cause.message().empty())
    absl::StrAppend(&message, ": ", cause.message());
  return {cause.code(), message};
}

Ref<AsyncValue> MemorySpace::FreesInFlight(size_t wanted) {
  if (limit_ && wanted > *limit_) return nullptr;
  std::lock_guard lock(mutex_);
  if (expected_frees_ > 0 && !next_free_) {
    next_free_ = internal::MakeRef<AsyncValue>(
        internal::ValueOrigin{"memory that is being freed"});
  }
  return next_free_;
}

void MemorySpace::ExpectedFree::Begin(MemorySpace& space) {
  space_ = &space;
  space.device_.backend().AddRef();
  std::lock_guard lock(space.mutex_);
  ++space.expected_frees_;
}

void MemorySpace::ExpectedFree::EndSoon() {
  internal::ContinuationScope().Add(
      internal::MakeTask([space = space_] { End(*space); }));
}

void MemorySpace::ExpectedFree::End(MemorySpace& space) {
  const Ref<internal::Backend> backend(internal::AdoptRef{},
                                       &space.device_.backend());
  Ref<AsyncValue> freed;
  {
    std::lock_guard lock(space.mutex_);
    --space.expected_frees_;
    freed = std::move(space.next_free_);
  }
  if (freed) freed->Resolve();
}

}  // namespace sluice
