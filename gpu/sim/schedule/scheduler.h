// Decides when queued work runs, and runs it. It knows nothing of races.
//
// Work only ever waits for work enqueued before it, so the oldest work can
// always run, unless a closed gate or a fault holds it. Streams that share a
// hardware queue run in the order enqueued, except that work held by a gate
// stalls no other stream.

#ifndef SLUICE_GPU_SIM_SCHEDULE_SCHEDULER_H_
#define SLUICE_GPU_SIM_SCHEDULE_SCHEDULER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {

struct Queue;

// A point in a stream: its first `position` pieces of work.
struct Marker {
  bool reached() const;

  std::shared_ptr<Queue> queue;  // Null for a point reached from the start.
  int64_t position = 0;
};

// The scheduler's view of a stream. It outlives a stream destroyed while busy.
struct Queue {
  struct Work {
    int64_t sequence = 0;  // Across all queues.
    Marker after;
    std::function<void()> run;  // May be null.
  };

  bool gated() const { return !gates.empty() && finished >= *gates.begin(); }

  std::string name;
  int device = 0;
  int hardware_queue = -1;  // Negative if it has one to itself.
  int64_t enqueued = 0;
  int64_t finished = 0;
  std::deque<Work> pending;
  std::multiset<int64_t> gates;  // The positions of those that are closed.
};

inline bool Marker::reached() const {
  return queue == nullptr || queue->finished >= position;
}

inline Marker EndOf(const std::shared_ptr<Queue>& queue) {
  return {queue, queue->enqueued};
}

class Scheduler {
 public:
  // How an attempt to finish some work ended. If it failed and no gate is to
  // blame, a fault is.
  struct Outcome {
    bool finished = false;
    const Queue* gated = nullptr;
  };

  explicit Scheduler(const SimulatorOptions& options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { Halt(); }

  // A seeded number from 0 up to `bound`.
  int Draw(int bound) { return static_cast<int>(random_() % bound); }

  std::shared_ptr<Queue> MakeQueue(int device, std::string name);
  void Enqueue(const std::shared_ptr<Queue>& queue, std::function<void()> run,
               Marker after = {});

  // Lets the devices do what the schedule wants between two calls.
  void Tick();

  // The host asks, for the `attempt`-th time, whether a marker is reached.
  bool Poll(const Marker& marker, int64_t attempt);

  // These run what is needed, and no more, whatever the schedule.
  Outcome Finish(const Marker& marker);
  Outcome Drain(int device);

  // Work enqueued from now on will never run.
  void Doom();

  // Drops all pending work. Running work may call this, and then never counts
  // as finished.
  void Halt();

 private:
  bool CanStart(const Queue& queue) const;
  Queue* NextToRunFor(Queue& queue) const;
  void RunNext(Queue& queue);

  const Schedule schedule_;
  const int queue_depth_;
  std::mt19937_64 random_;
  const int hardware_queues_;

  std::vector<std::shared_ptr<Queue>> busy_;
  int64_t next_sequence_ = 0;
  int64_t first_doomed_ = std::numeric_limits<int64_t>::max();
  int idle_polls_ = 0;  // Failed polls since the host last had something to do.
  bool halted_ = false;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_SCHEDULE_SCHEDULER_H_
