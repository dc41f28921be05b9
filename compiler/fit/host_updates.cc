#include "sluice/compiler/fit/host_updates.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace sluice::compiler {
namespace {

// A call on the host takes longer to start than this much takes to copy.
constexpr double kLeastHostBytes = 16 << 10;

// A lookup reads at most this share of its table.
constexpr double kLookupShare = 1. / 16;

bool IsElementwiseKernel(const PlanStep& step) {
  return step.node() != nullptr &&
         step.instruction->action == Action::kKernel &&
         step.instruction->regions.empty() &&
         std::ranges::none_of(step.instruction->members, [](auto* node) {
           return node->template Is<ReduceOp, ScanOp, UpdateOp>();
         });
}

class HostMover {
 public:
  HostMover(const Steps& steps, const Homes& homes)
      : steps_(steps),
        homes_(homes),
        readers_(steps.FindReaders()),
        results_(steps.FindResults()),
        groups_(steps.steps.size(), kNone) {}

  std::optional<Steps> Run(double share) {
    FindUpdates();
    absl::flat_hash_map<int, std::vector<int>> members;
    for (int i = 0; i < std::ssize(groups_); ++i) {
      if (groups_[i] != kNone) members[GroupOf(i)].push_back(i);
    }
    // The updates that move are spread evenly among those that stay, so that
    // the host and the link work at the same time.
    double owed = 0;
    std::vector<bool> moves(groups_.size());
    for (int i = 0; i < std::ssize(groups_); ++i) {
      if (groups_[i] != i) continue;
      const double bytes = BytesFromHost(members.at(i));
      owed += share * bytes;
      moves[i] = bytes > 0 && owed > bytes / 2;
      if (moves[i]) owed -= bytes;
    }
    const auto is_lookup = [&](const PlanStep& step) { return IsLookup(step); };
    if (std::ranges::count(moves, true) == 0 &&
        std::ranges::none_of(steps_.steps, is_lookup)) {
      return std::nullopt;
    }
    Steps moved = steps_.WithoutSteps();
    for (int i = 0; i < std::ssize(groups_); ++i) {
      if (groups_[i] != kNone && moves[GroupOf(i)]) {
        if (groups_[i] == i) moved.steps.push_back(OnHost(members.at(i)));
      } else {
        moved.steps.push_back(IsLookup(steps_.steps[i]) ? OnHost({i})
                                                        : steps_.steps[i]);
      }
    }
    return moved;
  }

 private:
  // A group is named by its last step, which is where it runs.
  int GroupOf(int step) {
    while (groups_[step] != step) step = groups_[step] = groups_[groups_[step]];
    return step;
  }

  void Unite(int a, int b) {
    const int first = GroupOf(a);
    const int second = GroupOf(b);
    groups_[std::min(first, second)] = std::max(first, second);
  }

  // Nothing but results and other updates reads what an update makes, so it can
  // always be put off until the last of its group.
  void FindUpdates() {
    for (int i = static_cast<int>(groups_.size()); i-- > 0;) {
      if (!IsUpdate(steps_.steps[i])) continue;
      groups_[i] = i;
      for (const Made& output : steps_.steps[i].outputs) {
        for (const int reader : readers_[output.value]) Unite(i, reader);
      }
      for (const Use& input : steps_.steps[i].inputs) {
        const PlanValue& value = steps_.values[input.value];
        if (value.parameter == kNone || value.bytes < LargestOutput(i) / 4)
          continue;
        for (const int reader : readers_[input.value]) {
          if (groups_[reader] != kNone) Unite(i, reader);
        }
      }
    }
  }

  double LargestOutput(int step) const {
    double bytes = 0;
    for (const Made& output : steps_.steps[step].outputs) {
      bytes = std::max(bytes, steps_.values[output.value].bytes);
    }
    return bytes;
  }

  // A kernel that adds up two gradients is no update: it halves what crosses.
  bool IsUpdate(const PlanStep& step) const {
    if (!IsElementwiseKernel(step)) return false;
    double growth = 0;
    for (const Made& output : step.outputs) {
      if (std::ranges::any_of(readers_[output.value], [&](int reader) {
            return groups_[reader] == kNone;
          })) {
        return false;
      }
      growth += steps_.values[output.value].bytes;
    }
    bool reads_state = false;
    for (const Use& input : step.inputs) {
      const PlanValue& value = steps_.values[input.value];
      if (value.is_tiny() || value.is_constant) continue;
      if (value.parameter == kNone) growth -= value.bytes;
      reads_state |= value.parameter != kNone;
    }
    return !steps_.values[step.outputs[0].value].is_tiny() &&
           (reads_state || growth >= 0 ||
            results_[step.outputs[0].value] != kNone);
  }

  // What a group of updates reads from the host's parameters and gives to its
  // results, or 0 if it is better off on the device.
  double BytesFromHost(const std::vector<int>& group) const {
    double on_host = 0;
    double on_device = 0;
    double read_from_host = 0;
    for (const int i : group) {
      for (const Use& input : steps_.steps[i].inputs) {
        const PlanValue& value = steps_.values[input.value];
        if (value.parameter == kNone) continue;
        (homes_.parameters[value.parameter] ? on_device : read_from_host) +=
            value.bytes;
      }
      for (const Made& output : steps_.steps[i].outputs) {
        const int result = results_[output.value];
        if (result == kNone) continue;
        (homes_.results[result] ? on_device : on_host) +=
            steps_.values[output.value].bytes;
      }
    }
    on_host += read_from_host;
    return read_from_host >= kLeastHostBytes && on_host > on_device ? on_host
                                                                    : 0;
  }

  bool IsLookup(const PlanStep& step) const {
    if (!IsElementwiseKernel(step)) return false;
    double table = 0;
    double rest = 0;
    for (const Made& output : step.outputs)
      rest += steps_.values[output.value].bytes;
    for (const Use& input : step.inputs) {
      const PlanValue& value = steps_.values[input.value];
      const bool is_far =
          value.parameter != kNone && !homes_.parameters[value.parameter];
      (is_far ? table : rest) += value.bytes;
    }
    return table >= kLeastHostBytes && rest <= kLookupShare * table;
  }

  PlanStep OnHost(const std::vector<int>& group) const {
    PlanStep call = {.runs_on_host = true};
    absl::flat_hash_set<int> own;
    absl::flat_hash_set<Tensor> read;
    for (const int i : group) {
      const PlanStep& step = steps_.steps[i];
      call.kernels.push_back(step);
      for (const Use& input : step.inputs) {
        if (!own.contains(input.value) &&
            !steps_.values[input.value].is_constant &&
            read.insert(input.tensor).second) {
          call.inputs.emplace_back(input).on_host = true;
        }
      }
      for (const Made& output : step.outputs) {
        own.insert(output.value);
        if (results_[output.value] != kNone || group.size() == 1) {
          call.outputs.emplace_back(output).on_host = true;
        }
      }
    }
    return call;
  }

  const Steps& steps_;
  const Homes& homes_;
  const std::vector<std::vector<int>> readers_;
  const std::vector<int> results_;
  std::vector<int> groups_;  // By step: a union-find forest of the updates.
};

}  // namespace

std::optional<Steps> MoveToHost(const Steps& steps, const Homes& homes,
                                double share) {
  return HostMover(steps, homes).Run(share);
}

}  // namespace sluice::compiler
