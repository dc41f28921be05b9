#include "sluice/runtime/trace/trace_log.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice::internal {

constinit std::atomic<bool> trace_is_active{false};

namespace {

// Neither has a destructor, so threads may report while the process exits.
constinit std::mutex active_mutex;
constinit std::shared_ptr<TraceLog>* active_log = nullptr;  // Owned.

// A child abandons the log, whose lock another thread may have held.
[[maybe_unused]] const int kRegistered =
    pthread_atfork([] { active_mutex.lock(); }, [] { active_mutex.unlock(); },
                   [] {
                     active_log = nullptr;
                     trace_is_active = false;
                     active_mutex.unlock();
                   });

}  // namespace

std::string_view TraceKindName(TraceKind kind) {
  // In the enum's order.
  constexpr std::array<std::string_view, 8> kNames = {
      "compute", "start",    "done", "host",
      "upload",  "download", "copy", "memory"};
  return kNames[static_cast<size_t>(kind)];
}

TraceLog::TraceLog(size_t max_events)
    : max_events_(max_events), data_{.origin = Now()} {}

int64_t TraceLog::Now() {
  return std::chrono::steady_clock::now().time_since_epoch() /
         std::chrono::nanoseconds(1);
}

std::shared_ptr<TraceLog> TraceLog::Active() {
  const std::lock_guard lock(active_mutex);
  return active_log != nullptr ? *active_log : nullptr;
}

bool TraceLog::Activate(std::shared_ptr<TraceLog> log) {
  const std::lock_guard lock(active_mutex);
  if (active_log != nullptr) return false;
  active_log = new std::shared_ptr<TraceLog>(std::move(log));
  trace_is_active = true;
  return true;
}

// Under the mutex.
int TraceLog::Intern(std::string_view name) {
  auto found = name_indices_.find(name);
  if (found == name_indices_.end()) {
    found = name_indices_.emplace(name, data_.names.size()).first;
    data_.names.emplace_back(name);
  }
  return found->second;
}

std::optional<size_t> TraceLog::Add(TraceEvent event, const Names& names) {
  const std::lock_guard lock(mutex_);
  if (closing_) return std::nullopt;
  if (data_.events.size() == max_events_) {
    ++data_.dropped;
    return std::nullopt;
  }
  event.process = Intern(names.process);
  event.track = Intern(names.track);
  event.name = Intern(names.name);
  data_.events.push_back(event);
  return data_.events.size() - 1;
}

void TraceLog::SetTime(Edge edge, TraceTime time) {
  const std::lock_guard lock(mutex_);
  if (edge.slot >= data_.events.size()) return;
  TraceEvent& event = data_.events[edge.slot];
  (edge.is_end ? event.end : event.begin) = time;
}

void TraceLog::SetCall(size_t slot, uint64_t call) {
  const std::lock_guard lock(mutex_);
  if (slot < data_.events.size()) data_.events[slot].call = call;
}

void TraceLog::MarkSimulated() {
  const std::lock_guard lock(mutex_);
  data_.simulated = true;
}

int TraceLog::Attach(std::weak_ptr<DeviceTimer> timer) {
  const std::lock_guard lock(mutex_);
  if (closing_) return 0;
  timers_.push_back(std::move(timer));
  return static_cast<int>(timers_.size());
}

void TraceLog::TakeFinished(TraceData& data) {
  const std::lock_guard lock(mutex_);
  if (closing_) return;
  data.origin = data_.origin;
  data.names.insert(data.names.end(), data_.names.begin() + data.names.size(),
                    data_.names.end());
  while (examined_ < data_.events.size()) unfinished_.push_back(examined_++);
  for (const size_t slot : std::exchange(unfinished_, {})) {
    if (data_.events[slot].is_finished()) {
      data.events.push_back(data_.events[slot]);
    } else {
      unfinished_.push_back(slot);
    }
  }
}

TraceData TraceLog::Close() {
  std::vector<std::weak_ptr<DeviceTimer>> timers;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    timers.swap(timers_);
  }
  for (const std::weak_ptr<DeviceTimer>& attached : timers) {
    if (const auto timer = attached.lock()) timer->Flush();
  }
  // Only now, so that a timer never serves two logs at once.
  {
    const std::lock_guard lock(active_mutex);
    trace_is_active = false;
    delete std::exchange(active_log, nullptr);
  }
  const std::lock_guard lock(mutex_);
  name_indices_.clear();
  return std::exchange(data_, {});
}

}  // namespace sluice::internal
