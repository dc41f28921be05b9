// An operation for a device that has not started.
//
// A program is loaded on every device of its client, most of which the process
// may never use. So there the operation is prepared only when the device
// starts. If that fails, each Enqueue tries again and returns the error.
// Thread-safe.

#ifndef SLUICE_GPU_DEFERRED_OPERATION_H_
#define SLUICE_GPU_DEFERRED_OPERATION_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::gpu {

class DeferredOperation {
 public:
  using Prepared = absl::StatusOr<std::unique_ptr<internal::StreamOperation>>;

  explicit DeferredOperation(std::function<Prepared()> prepare)
      : prepare_(std::move(prepare)) {}

  // Prepares it, unless that is done. The device has started.
  absl::StatusOr<const internal::StreamOperation*> Get() {
    if (!ready_) {
      const std::lock_guard lock(mutex_);
      if (operation_ == nullptr) {
        SLUICE_ASSIGN_OR_RETURN(operation_, prepare_());
      }
      ready_ = true;
    }
    return operation_.get();
  }

 private:
  const std::function<Prepared()> prepare_;
  std::mutex mutex_;
  std::atomic<bool> ready_{false};
  std::unique_ptr<internal::StreamOperation> operation_;
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_DEFERRED_OPERATION_H_
