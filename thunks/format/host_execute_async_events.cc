#include "sluice/thunks/format/host_execute_async_events.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::internal {

absl::StatusOr<HostExecuteEvent> HostExecuteAsyncEvents::CreateEvent(
    Device& device, uint64_t run_id, ValueOrigin origin) {
  HostExecuteEvent event = {device.NewEvent(origin)};
  if (Tracing()) event.results->trace_call = NewTraceCall();
  std::lock_guard lock(mutex_);
  Calls& calls = calls_[{&device, run_id}];
  if (static_cast<int>(calls.size()) >= depth_) {
    return FailedPrecondition("run ", run_id, " started call ",
                              calls.size() + 1,
                              " before a Done, and the depth is ", depth_);
  }
  if (depth_ > 1) {
    event.reached_done = device.NewEvent({"a Done thunk"});
    event.returned = MakeRef<AsyncValue>(origin);
    if (!calls.empty()) event.previous_returned = calls.back().returned;
  }
  calls.push_back(event);
  return event;
}

absl::StatusOr<HostExecuteEvent> HostExecuteAsyncEvents::ExtractEvent(
    const Device& device, uint64_t run_id) {
  std::lock_guard lock(mutex_);
  const auto found = calls_.find({&device, run_id});
  if (found == calls_.end()) {
    return FailedPrecondition("run ", run_id, " on ", device.name(),
                              " reached a Done with no Start before it");
  }
  Calls& calls = found->second;
  HostExecuteEvent oldest = std::move(calls.front());
  calls.erase(calls.begin());
  if (calls.empty()) calls_.erase(found);
  return oldest;
}

void HostExecuteAsyncEvents::Abandon(const Device& device, uint64_t run_id) {
  std::unique_lock lock(mutex_);
  const auto abandoned = calls_.extract({&device, run_id});
  lock.unlock();
  if (abandoned.empty()) return;
  for (const HostExecuteEvent& event : abandoned.mapped()) {
    if (!event.reached_done) continue;
    event.reached_done->SetDefinedStatus(
        absl::CancelledError("the run ended before its Done"));
  }
}

uint64_t HostExecuteAsyncEvents::NewestTraceCall(const Device& device,
                                                 uint64_t run_id) const {
  std::lock_guard lock(mutex_);
  const auto found = calls_.find({&device, run_id});
  return found == calls_.end() ? 0 : found->second.back().results->trace_call;
}

size_t HostExecuteAsyncEvents::size() const {
  std::lock_guard lock(mutex_);
  size_t size = 0;
  for (const auto& [key, calls] : calls_) size += calls.size();
  return size;
}

std::shared_ptr<HostExecuteAsyncEvents> HostExecuteAsyncEventsMap::Get(
    AsyncEventsUniqueId id) {
  std::shared_ptr<HostExecuteAsyncEvents>& table = tables_[id];
  if (!table) table = std::make_shared<HostExecuteAsyncEvents>();
  return table;
}

}  // namespace sluice::internal
