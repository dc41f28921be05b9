#include "sluice/gpu/event_pool.h"

#include <cuda.h>

#include <cstddef>
#include <mutex>

#include "absl/status/statusor.h"
#include "sluice/runtime/base/object_pool.h"

namespace sluice::gpu {
namespace {

constexpr size_t kMaxFreeEvents = 1024;

}  // namespace

EventPool::~EventPool() {
  for (CUevent event : free_) {
    context_.CleanUp("cuEventDestroy", &Driver::event_destroy, event);
  }
}

absl::StatusOr<CUevent> EventPool::Take() {
  CUevent event = nullptr;
  if (std::lock_guard lock(mutex_); !free_.empty()) {
    event = free_.back();
    free_.pop_back();
    return event;
  }
  SLUICE_RETURN_IF_ERROR(
      context_.Call("cuEventCreate", &Driver::event_create, &event, flags_));
  return event;
}

void EventPool::Return(CUevent event) {
  if (std::lock_guard lock(mutex_);
      free_.size() < kMaxFreeEvents && internal::PoolingEnabled()) {
    free_.push_back(event);
    return;
  }
  context_.CleanUp("cuEventDestroy", &Driver::event_destroy, event);
}

}  // namespace sluice::gpu
