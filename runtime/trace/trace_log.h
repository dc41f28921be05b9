// The events of one trace while it is being recorded. Thread-safe.
//
// An event takes its slot when it begins, and its times arrive later: from a
// GPU, only once the work has run. A full log keeps what it has and counts what
// it refuses, so a trace is always whole up to some moment. Whoever still holds
// a log that has been closed may go on calling it, to no effect.

#ifndef SLUICE_RUNTIME_TRACE_TRACE_LOG_H_
#define SLUICE_RUNTIME_TRACE_TRACE_LOG_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::internal {

class DeviceTimer;
class Stream;

extern constinit std::atomic<bool> trace_is_active;

inline bool Tracing() {
  return trace_is_active.load(std::memory_order_relaxed);
}

enum class TraceKind : uint8_t {
  kCompute,
  kStart,  // The halves of an asynchronous pair of thunks.
  kDone,
  kHost,  // A host function or a callback.
  kUpload,
  kDownload,
  kCopy,  // One that stays on the device, or on the host.
  kCounter,
};

// What follows the name of a simulated device.
inline constexpr std::string_view kSimulatedSuffix = " (no real timing)";

// The kind's category in a trace file.
std::string_view TraceKindName(TraceKind kind);

// In nanoseconds.
struct TraceTime {
  int64_t host = -1;   // Negative while unknown. With a clock: when enqueued.
  int64_t device = 0;  // When the device got there, by that clock.
  int clock = 0;       // From TraceLog::Attach, or 0 for the host's own.
};

struct TraceEvent {
  bool is_finished() const { return begin.host >= 0 && end.host >= 0; }

  TraceKind kind;
  int process = 0;  // These three index the names.
  int track = 0;
  int name = 0;
  TraceTime begin;
  TraceTime end;
  uint64_t run = 0;
  uint64_t call = 0;
  uint64_t bytes = 0;
};

struct TraceData {
  std::deque<TraceEvent> events;  // In the order in which the host began them.
  std::vector<std::string> names;
  int64_t origin = 0;  // The host's time at the start.
  int64_t dropped = 0;
  bool simulated = false;
};

class TraceLog {
 public:
  static constexpr size_t kMaxNameBytes = 200;

  struct Names {
    std::string_view process;
    std::string_view track;
    std::string_view name;
  };

  struct Edge {
    size_t slot;
    bool is_end;
  };

  explicit TraceLog(size_t max_events);

  static int64_t Now();

  // The log that events go to, or null. A forked child starts with none.
  static std::shared_ptr<TraceLog> Active();
  // Returns false, and changes nothing, if there is an active log.
  static bool Activate(std::shared_ptr<TraceLog> log);

  // Returns the event's slot, unless the log is full or closed.
  std::optional<size_t> Add(TraceEvent event, const Names& names);
  void SetTime(Edge edge, TraceTime time);
  void SetCall(size_t slot, uint64_t call);
  void MarkSimulated();

  // Has Close flush the timer. Returns a number for its clock, or 0 if it is
  // too late.
  int Attach(std::weak_ptr<DeviceTimer> timer);

  // Appends the events that have got both their times since the last call, and
  // the names that `data` lacks.
  void TakeFinished(TraceData& data);

  // Called once, on the active log, which then stops being so.
  TraceData Close();

 private:
  int Intern(std::string_view name);

  const size_t max_events_;
  std::mutex mutex_;
  bool closing_ = false;
  TraceData data_;
  std::map<std::string, int, std::less<>> name_indices_;
  std::vector<std::weak_ptr<DeviceTimer>> timers_;

  // TakeFinished has looked at this many slots, and found these unfinished.
  size_t examined_ = 0;
  std::vector<size_t> unfinished_;
};

// Tells a log when a device's streams reach given points. Thread-safe.
class DeviceTimer {
 public:
  virtual ~DeviceTimer() = default;

  // The edge's time is when `stream` finishes the work enqueued so far.
  virtual void Stamp(Stream& stream, const std::shared_ptr<TraceLog>& log,
                     TraceLog::Edge edge) = 0;

  // Reports the points that have been reached, and forgets the others.
  virtual void Flush() = 0;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_TRACE_TRACE_LOG_H_
