// How the two halves of an asynchronous pair of thunks find each other.
//
// A HostExecuteStart and its Done share one table, as do a send or a receive
// and theirs. The thunks serve all runs on all devices, so what belongs to one
// call lives here, under its device and run.

#ifndef SLUICE_THUNKS_FORMAT_HOST_EXECUTE_ASYNC_EVENTS_H_
#define SLUICE_THUNKS_FORMAT_HOST_EXECUTE_ASYNC_EVENTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

// One call in flight.
struct HostExecuteEvent {
  // Defined once the copies of the results have been *enqueued*. Done makes its
  // stream wait for it.
  Ref<DeviceEvent> results;

  // The rest is set only at a depth above 1. The calls then share their result
  // slices, so the copies wait for `reached_done`, which Done records.
  Ref<DeviceEvent> reached_done;
  Ref<AsyncValue> returned;           // This call's function has returned.
  Ref<AsyncValue> previous_returned;  // Null for the oldest call.
};

// Thread-safe, once the depth is set.
class HostExecuteAsyncEvents {
 public:
  static constexpr int kMaxDepth = 1024;

  // How many calls a run may have in flight.
  int depth() const { return depth_; }
  void set_depth(int depth) { depth_ = depth; }

  // FAILED_PRECONDITION if the run already has `depth` calls in flight.
  absl::StatusOr<HostExecuteEvent> CreateEvent(Device& device, uint64_t run_id,
                                               ValueOrigin origin = {
                                                   "a host function"});

  // Removes the run's oldest call. FAILED_PRECONDITION if it has none.
  absl::StatusOr<HostExecuteEvent> ExtractEvent(const Device& device,
                                                uint64_t run_id);

  // Removes the calls of a run that will never reach their Done.
  void Abandon(const Device& device, uint64_t run_id);

  // The `trace_call` of the run's newest call, or 0.
  uint64_t NewestTraceCall(const Device& device, uint64_t run_id) const;

  // The number of calls in flight, over all runs.
  size_t size() const;

 private:
  using Calls =
      absl::InlinedVector<HostExecuteEvent, 1, PoolAllocator<HostExecuteEvent>>;

  int depth_ = 1;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::pair<const Device*, uint64_t>, Calls> calls_;
};

using AsyncEventsUniqueId = uint64_t;

// Reconnects pairs while a program is read, whichever half comes first.
class HostExecuteAsyncEventsMap {
 public:
  std::shared_ptr<HostExecuteAsyncEvents> Get(AsyncEventsUniqueId id);

 private:
  absl::flat_hash_map<AsyncEventsUniqueId,
                      std::shared_ptr<HostExecuteAsyncEvents>>
      tables_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_HOST_EXECUTE_ASYNC_EVENTS_H_
