#include "sluice/gpu/sim/schedule/scheduler.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {
namespace {

constexpr int kMaxHardwareQueues = 8;

// This many failed polls in a row show that the host has nothing else to do.
constexpr int kPatience = 4;

// Other threads' calls cannot put one event off for more polls than this.
constexpr int kMaxPolls = 64;

Schedule Resolve(const SimulatorOptions& options) {
  using enum Schedule;
  if (options.schedule != kSeeded) return options.schedule;
  // Most seeds go to the schedule that has the most variety.
  constexpr std::array kBySeed = {kLazy,   kEager,  kSerial, kRandom,
                                  kRandom, kRandom, kRandom, kRandom};
  return kBySeed[options.seed % kBySeed.size()];
}

// Follows waits to the queue whose next work waits for no other.
Queue& EndOfWaits(Queue& start) {
  Queue* queue = &start;
  while (!queue->gated() && !queue->pending.front().after.reached()) {
    queue = queue->pending.front().after.queue.get();
  }
  return *queue;
}

}  // namespace

Scheduler::Scheduler(const SimulatorOptions& options)
    : schedule_(Resolve(options)),
      queue_depth_(options.queue_depth),
      random_(options.seed),
      hardware_queues_(1 + Draw(kMaxHardwareQueues)) {}

std::shared_ptr<Queue> Scheduler::MakeQueue(int device, std::string name) {
  auto queue = std::make_shared<Queue>();
  queue->name = std::move(name);
  queue->device = device;
  if (schedule_ == Schedule::kSerial) {
    queue->hardware_queue = 0;
  } else if (schedule_ == Schedule::kRandom) {
    queue->hardware_queue =
        device * kMaxHardwareQueues + Draw(hardware_queues_);
  }
  return queue;
}

void Scheduler::Enqueue(const std::shared_ptr<Queue>& queue,
                        std::function<void()> run, Marker after) {
  Finish({queue, queue->enqueued + 1 - queue_depth_});
  ++queue->enqueued;
  if (halted_) return;
  if (queue->pending.empty()) busy_.push_back(queue);
  queue->pending.push_back(
      {next_sequence_++, std::move(after), std::move(run)});
  idle_polls_ = 0;
}

void Scheduler::Tick() {
  if (schedule_ == Schedule::kLazy) return;
  if (schedule_ == Schedule::kEager) {
    // Finish takes a queue off the list unless something holds it.
    for (size_t held = 0; held < busy_.size();) {
      held = Finish(EndOf(busy_[held])).finished ? 0 : held + 1;
    }
    return;
  }
  // Slower than work arrives, on average, so that a backlog builds up.
  if (Draw(4) != 0) return;
  for (int steps = 1 + Draw(4); steps > 0 && !busy_.empty(); --steps) {
    Queue& chosen = *busy_[Draw(static_cast<int>(busy_.size()))];
    if (Queue* next = NextToRunFor(chosen)) RunNext(*next);
  }
}

bool Scheduler::Poll(const Marker& marker, int64_t attempt) {
  if (marker.reached()) return true;
  const bool due = schedule_ == Schedule::kLazy
                       ? idle_polls_ == kPatience || attempt >= kMaxPolls
                       : attempt >= kPatience || Draw(kPatience) == 0;
  if (due && Finish(marker).finished) {
    idle_polls_ = 0;
    return true;
  }
  idle_polls_ = std::min(idle_polls_ + 1, kPatience);
  return false;
}

Scheduler::Outcome Scheduler::Finish(const Marker& marker) {
  while (!marker.reached()) {
    if (halted_) return {};
    Queue* next = NextToRunFor(*marker.queue);
    if (next == nullptr) {
      const Queue& held = EndOfWaits(*marker.queue);
      return {.gated = held.gated() ? &held : nullptr};
    }
    RunNext(*next);
  }
  return {.finished = true};
}

Scheduler::Outcome Scheduler::Drain(int device) {
  const std::vector<std::shared_ptr<Queue>> queues = busy_;
  for (const std::shared_ptr<Queue>& queue : queues) {
    if (queue->device != device) continue;
    const Outcome outcome = Finish(EndOf(queue));
    if (!outcome.finished) return outcome;
  }
  return {.finished = true};
}

void Scheduler::Doom() {
  first_doomed_ = std::min(first_doomed_, next_sequence_);
}

void Scheduler::Halt() {
  halted_ = true;
  for (const std::shared_ptr<Queue>& queue : busy_) queue->pending.clear();
  busy_.clear();
}

bool Scheduler::CanStart(const Queue& queue) const {
  return !queue.gated() && queue.pending.front().sequence < first_doomed_;
}

// The queue whose next work must run first if `queue` is to advance, or null if
// it cannot advance. Every step of the search leads to older work.
Queue* Scheduler::NextToRunFor(Queue& queue) const {
  Queue& next = EndOfWaits(queue);
  if (!CanStart(next)) return nullptr;
  if (next.hardware_queue < 0) return &next;
  for (const std::shared_ptr<Queue>& other : busy_) {
    if (other->hardware_queue == next.hardware_queue &&
        other->pending.front().sequence < next.pending.front().sequence) {
      if (Queue* earlier = NextToRunFor(*other)) return earlier;
    }
  }
  return &next;
}

void Scheduler::RunNext(Queue& queue) {
  const std::function<void()> run = std::move(queue.pending.front().run);
  if (run) run();
  if (halted_) return;
  queue.pending.pop_front();
  ++queue.finished;
  if (queue.pending.empty()) {
    busy_.erase(std::ranges::find(busy_, &queue, &std::shared_ptr<Queue>::get));
  }
}

}  // namespace sluice::sim
