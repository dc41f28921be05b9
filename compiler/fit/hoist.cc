#include "sluice/compiler/fit/hoist.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <utility>
#include <vector>

namespace sluice::compiler {
namespace {

// A value with more readers than this is no reason to move any of them.
constexpr size_t kMostReaders = 1024;

class Hoister {
 public:
  explicit Hoister(const Steps& steps)
      : steps_(steps),
        makers_(steps.FindMakers()),
        readers_(steps.FindReaders()),
        results_(steps.FindResults()),
        earlier_readers_(steps.steps.size()),
        is_done_(steps.steps.size()) {
    for (const std::vector<int>& readers : readers_) {
      readers_left_.push_back(static_cast<int>(readers.size()));
    }
    const auto overwritten = steps.FindReadersOfDonors();
    for (size_t i = 0; i < overwritten.size(); ++i) {
      for (size_t j = 0; j < overwritten[i].size(); ++j) {
        const int maker = makers_[steps.results[i].pieces[j].value];
        if (maker == kNone) continue;
        std::ranges::copy_if(overwritten[i][j],
                             std::back_inserter(earlier_readers_[maker]),
                             [&](int reader) { return reader < maker; });
      }
    }
  }

  std::vector<int> Run() && {
    const int count = static_cast<int>(steps_.steps.size());
    for (int i = 0; i < count; ++i) {
      if (IsTiny(steps_.steps[i]) && IsReady(i)) AppendWithFollowers(i);
    }
    for (int i = 0; i < count; ++i) AppendWithFollowers(i);
    return std::move(order_);
  }

 private:
  bool IsTiny(const PlanStep& step) const {
    const auto is_tiny = [&](const auto& x) {
      return steps_.values[x.value].is_tiny();
    };
    return std::ranges::all_of(step.inputs, is_tiny) &&
           std::ranges::all_of(step.outputs, is_tiny);
  }

  bool IsReady(int i) const {
    const PlanStep& step = steps_.steps[i];
    const auto has_run = [&](int other) {
      return other == kNone || is_done_[other];
    };
    return !is_done_[i] && !step.has_effects() && !step.runs_on_host &&
           std::ranges::all_of(earlier_readers_[i], has_run) &&
           std::ranges::all_of(step.inputs, [&](const Use& input) {
             return has_run(makers_[input.value]);
           });
  }

  // A result takes no memory here: it has its own, or it leaves the device.
  bool IsFree(const PlanStep& step) const {
    double growth = 0;
    for (const Made& output : step.outputs) {
      const PlanValue& value = steps_.values[output.value];
      if (results_[output.value] == kNone && !value.is_tiny())
        growth += value.bytes;
    }
    for (const Use& input : step.inputs) {
      const PlanValue& value = steps_.values[input.value];
      if (makers_[input.value] != kNone && readers_left_[input.value] == 1)
        growth -= value.bytes;
    }
    // Where it gains nothing, it may as well wait for its own readers.
    return growth < 0 || std::ranges::all_of(
                             step.outputs,
                             [&](const Made& output) {
                               return results_[output.value] != kNone ||
                                      steps_.values[output.value].is_tiny();
                             });
  }

  void AppendWithFollowers(int first) {
    for (std::vector<int> stack = {first}; !stack.empty();) {
      const int i = stack.back();
      stack.pop_back();
      if (is_done_[i]) continue;
      is_done_[i] = true;
      order_.push_back(i);
      const PlanStep& step = steps_.steps[i];
      std::vector<int> touched;
      for (const Use& input : step.inputs) touched.push_back(input.value);
      std::ranges::sort(touched);
      touched.erase(std::ranges::unique(touched).begin(), touched.end());
      for (const int value : touched) --readers_left_[value];
      std::erase_if(touched,
                    [&](int value) { return steps_.values[value].is_tiny(); });
      for (const Made& output : step.outputs) touched.push_back(output.value);
      for (const int value : touched) AddFollowers(value, stack);
    }
  }

  // A tiny value, such as a norm, hurries only other tiny steps.
  void AddFollowers(int value, std::vector<int>& stack) const {
    const bool is_tiny = steps_.values[value].is_tiny();
    if (!is_tiny && readers_[value].size() > kMostReaders) return;
    for (const int reader : std::views::reverse(readers_[value])) {
      const PlanStep& step = steps_.steps[reader];
      if (IsReady(reader) && (is_tiny ? IsTiny(step) : IsFree(step)))
        stack.push_back(reader);
    }
  }

  const Steps& steps_;
  const std::vector<int> makers_;
  const std::vector<std::vector<int>> readers_;
  const std::vector<int> results_;
  // By step: those before it that read what it will overwrite.
  std::vector<std::vector<int>> earlier_readers_;
  std::vector<int> readers_left_;
  std::vector<bool> is_done_;
  std::vector<int> order_;
};

}  // namespace

void HoistSteps(Steps& steps) {
  std::vector<PlanStep> ordered;
  for (const int i : Hoister(steps).Run()) {
    ordered.push_back(std::move(steps.steps[i]));
  }
  steps.steps = std::move(ordered);
}

}  // namespace sluice::compiler
