#include "sluice/compiler/fit/summary.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sluice/compiler/fit/opened_loop.h"

namespace sluice::compiler {

FitReport SummariseTraffic(const Steps& steps,
                           std::vector<FitReport::Traffic> traffic) {
  FitReport report = {
      .parameters = std::vector<FitReport::Traffic>(steps.parameter_count),
      .results = std::vector<FitReport::Traffic>(steps.results.size())};
  const std::vector<int> results = steps.FindResults();
  std::vector<bool> feeds_update(steps.values.size());
  for (const PlanStep& step : steps.steps) {
    const bool is_update =
        std::ranges::any_of(step.outputs, [&](const Made& x) {
          return results[x.value] != kNone &&
                 steps.results[results[x.value]].feeds != kNone;
        });
    for (const Use& input : step.inputs) {
      if (is_update) feeds_update[input.value] = true;
    }
    const OpenedLoop* loop = step.opened.get();
    if (loop == nullptr) continue;
    const double trips = loop->trips();
    for (size_t i = 0; i < loop->report.parameters.size(); ++i) {
      traffic[step.inputs[i].value].Add(loop->report.parameters[i], trips);
    }
    for (size_t i = 0; i < loop->report.results.size(); ++i) {
      traffic[step.outputs[i].value].Add(loop->report.results[i], trips);
    }
    report.gradients.Add(loop->report.gradients, trips);
    report.activations.Add(loop->report.activations, trips);
  }
  for (size_t i = 0; i < traffic.size(); ++i) {
    const int parameter = steps.values[i].parameter;
    (parameter != kNone    ? report.parameters[parameter]
     : results[i] != kNone ? report.results[results[i]]
     : feeds_update[i]     ? report.gradients
                           : report.activations)
        .Add(traffic[i]);
  }
  return report;
}

std::string DescribeStep(const PlanStep& step, const Steps& steps) {
  if (step.opened) return step.opened->largest_step;
  const Node* node = step.node();
  const auto shapes = [&](const auto& values) {
    std::vector<std::string> texts;
    for (const auto& x : values) {
      // A slice keeps all of its array on the device.
      const Tensor whole = steps.values[x.value].tensor;
      const Tensor shown = whole.size() > x.tensor.size() ? whole : x.tensor;
      if (shown.rank() > 0) texts.push_back(shown.shape().ToString());
    }
    return absl::StrJoin(texts, ", ");
  };
  return absl::StrCat(node == nullptr ? "a copy"
                                      : absl::StrCat("the ", node->kind_name(),
                                                     " '", node->label, "'"),
                      ", which takes (", shapes(step.inputs), ") to (",
                      shapes(step.outputs), ")");
}

}  // namespace sluice::compiler
