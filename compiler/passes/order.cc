#include <algorithm>
#include <cstdint>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/schedule.h"

namespace sluice::compiler {
namespace {

// Of the steps that are ready, one of the earliest kind goes next.
enum class Urgency : uint8_t {
  kOnDemand,  // It counts as done, but only goes in just before its first user.
  kAtOnce,
  kInOrder,
  kAfterReaders,
  kLast,
};

// How many kernels that only feed the host are pulled forward with its work.
constexpr int kLongestFeed = 3;

// Work on a few numbers, such as a learning rate, takes neither time nor
// memory. So it goes forward for the host's sake even if the device uses it
// too.
bool IsSlight(const Step& step) {
  constexpr int64_t kFewNumbers = 8;
  const auto is_small = [](Tensor x) { return x.size() <= kFewNumbers; };
  return std::ranges::all_of(step.inputs, is_small) &&
         std::ranges::all_of(step.outputs, is_small);
}

struct Task {
  std::vector<int> needs;
  std::vector<int> users;
  int waits_for = 0;
  Urgency urgency = Urgency::kInOrder;
  Tensors overwrites;
  bool is_placed = false;
};

// What lies in one piece of memory.
struct Array {
  int readers_left = 0;
  std::vector<int> held_back;
};

Urgency UrgencyOf(const Step& step) {
  if (step.action == Action::kStart) return Urgency::kAtOnce;
  if (step.action == Action::kDone) return Urgency::kLast;
  // A view of host memory must not stand in the way of an early copy.
  if (ContiguousStart(*step.node) &&
      step.node->memory[0] != MemoryKind::kDevice) {
    return Urgency::kAtOnce;
  }
  if (step.action == Action::kAlias || step.inputs.empty()) {
    return step.node->has_effects() ? Urgency::kInOrder : Urgency::kOnDemand;
  }
  if (!step.node->Is<TransferOp>()) return Urgency::kInOrder;
  const bool takes_memory = step.outputs[0].memory() == MemoryKind::kDevice;
  const bool is_timed = step.inputs.size() > 1;
  return takes_memory && !is_timed ? Urgency::kOnDemand : Urgency::kAtOnce;
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, Steps steps, bool is_loop_body)
      : steps_(std::move(steps)), tasks_(steps_.size()) {
    for (int i = 0; i < std::ssize(steps_); ++i) Connect(i);
    ChainEffects();
    HurryFeeds();
    for (size_t i = 0; is_loop_body && i < graph.results.size(); ++i) {
      const auto producer = producers_.find(Whole(graph.results[i]));
      if (producer == producers_.end()) continue;
      tasks_[producer->second].overwrites.push_back(graph.parameters[i]);
    }
  }

  Steps Run() {
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (tasks_[i].waits_for == 0) Offer(i, tasks_[i].urgency);
    }
    while (!ready_.empty()) {
      const auto [urgency, rank, i] = ready_.extract(ready_.begin()).value();
      if (urgency == Urgency::kInOrder && HoldBack(i)) continue;
      if (urgency != Urgency::kOnDemand) Append(i);
      for (const int user : tasks_[i].users) {
        Task& task = tasks_[user];
        if (--task.waits_for == 0) Offer(user, task.urgency);
      }
    }
    for (int i = 0; i < std::ssize(steps_); ++i) Append(i);
    Steps ordered;
    for (const int i : order_) ordered.push_back(std::move(steps_[i]));
    return ordered;
  }

 private:
  // Calls finish in the order in which they started.
  void Offer(int i, Urgency urgency) {
    ready_.emplace(urgency, urgency == Urgency::kLast ? order_.size() : 0, i);
  }

  void Require(int user, int needed) {
    tasks_[user].needs.push_back(needed);
    ++tasks_[user].waits_for;
    tasks_[needed].users.push_back(user);
  }

  Tensor Whole(Tensor x) const {
    const auto found = wholes_.find(x);
    return found == wholes_.end() ? x : found->second;
  }

  void Connect(int i) {
    const Step& step = steps_[i];
    tasks_[i].urgency = UrgencyOf(step);
    if (step.action == Action::kDone) Require(i, i - 1);
    for (const Tensor& input : step.inputs) {
      const auto producer = producers_.find(input);
      if (producer != producers_.end()) Require(i, producer->second);
      if (step.action != Action::kAlias) ++arrays_[Whole(input)].readers_left;
    }
    for (size_t j = 0; j < step.outputs.size(); ++j) {
      producers_[step.outputs[j]] = i;
      if (step.action == Action::kAlias) {
        const Tensor whole = Whole(step.inputs[j]);
        wholes_[step.outputs[j]] = whole;
      }
      // A loop copies its state only once, which is not worth a detour.
      if (j < step.updated_count() && !step.node->Is<WhileOp>() &&
          step.inputs[j] !.node->Is<ConstantOp>()) {
        tasks_[i].overwrites.push_back(Whole(step.inputs[j]));
      }
    }
  }

  // The runtime keeps sends and receives in order once they have started. Any
  // other effect waits for all before it to finish.
  void ChainEffects() {
    int last = -1;
    std::vector<int> unfinished;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      const Step& step = steps_[i];
      if (!step.node->has_effects()) continue;
      const bool is_channel =
          step.node->Is<SendOp>() || step.node->Is<RecvOp>();
      if (is_channel && step.action == Action::kDone) {
        unfinished.push_back(i);
        continue;
      }
      if (last >= 0) Require(i, last);
      last = i;
      if (is_channel) continue;
      for (const int done : std::exchange(unfinished, {})) Require(i, done);
    }
  }

  void HurryFeeds() {
    constexpr int kNoFeed = kLongestFeed + 1;
    std::vector<int> distance(steps_.size(), kNoFeed);
    for (int i = static_cast<int>(steps_.size()); i-- > 0;) {
      Task& task = tasks_[i];
      const Action action = steps_[i].action;
      if (task.urgency == Urgency::kAtOnce || action == Action::kDone) {
        distance[i] = 0;
      } else if (!task.users.empty() && task.overwrites.empty() &&
                 (action == Action::kKernel || action == Action::kAlias)) {
        const auto [nearest, furthest] = std::ranges::minmax(
            task.users, {}, [&](int user) { return distance[user]; });
        distance[i] = IsSlight(steps_[i])
                          ? distance[nearest]
                          : std::min(kNoFeed, distance[furthest] +
                                                  (action == Action::kKernel));
        if (distance[i] < kNoFeed && task.urgency == Urgency::kInOrder) {
          task.urgency = Urgency::kAtOnce;
        }
      }
    }
  }

  bool HoldBack(int i) {
    for (const Tensor& target : tasks_[i].overwrites) {
      Array& array = arrays_[target];
      const auto own = std::ranges::count(steps_[i].inputs, target,
                                          [&](Tensor x) { return Whole(x); });
      if (array.readers_left <= own) continue;
      array.held_back.push_back(i);
      Offer(i, Urgency::kAfterReaders);
      return true;
    }
    return false;
  }

  // Puts a step in the order, after those that were waiting for a demand.
  void Append(int wanted) {
    std::vector<int> due;
    for (std::vector<int> stack = {wanted}; !stack.empty();) {
      const int i = stack.back();
      stack.pop_back();
      if (std::exchange(tasks_[i].is_placed, true)) continue;
      due.push_back(i);
      stack.insert(stack.end(), tasks_[i].needs.begin(), tasks_[i].needs.end());
    }
    std::ranges::sort(due);
    for (const int i : due) {
      order_.push_back(i);
      if (steps_[i].action == Action::kAlias) continue;
      for (const Tensor& input : steps_[i].inputs) Read(arrays_[Whole(input)]);
    }
  }

  void Read(Array& array) {
    if (--array.readers_left > 1) return;
    for (const int i : std::exchange(array.held_back, {})) {
      if (ready_.erase({Urgency::kAfterReaders, 0, i}) == 0) continue;
      Offer(i, Urgency::kInOrder);
    }
  }

  Steps steps_;
  std::vector<Task> tasks_;
  absl::flat_hash_map<Tensor, int> producers_;
  absl::flat_hash_map<Tensor, Tensor> wholes_;  // What each alias is part of.
  absl::flat_hash_map<Tensor, Array> arrays_;
  std::set<std::tuple<Urgency, size_t, int>> ready_;
  std::vector<int> order_;
};

}  // namespace

Steps Schedule(const Graph& graph, Steps steps, bool is_loop_body) {
  return Scheduler(graph, std::move(steps), is_loop_body).Run();
}

}  // namespace sluice::compiler
