#include "sluice/compiler/fit/planner.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sluice/compiler/fit/deliveries.h"
#include "sluice/compiler/fit/flatten.h"
#include "sluice/compiler/fit/hoist.h"
#include "sluice/compiler/fit/host_updates.h"
#include "sluice/compiler/fit/pieces.h"
#include "sluice/compiler/fit/prefetch.h"
#include "sluice/compiler/fit/residency.h"
#include "sluice/compiler/fit/rewriting.h"
#include "sluice/compiler/fit/write.h"
#include "sluice/compiler/memory/assign.h"
#include "sluice/compiler/memory/model.h"
#include "sluice/compiler/passes/pipeline.h"
#include "sluice/compiler/time/model.h"

namespace sluice::compiler {
namespace {

// An update reads four pieces and writes three, and the next four are on their
// way meanwhile.
constexpr double kPiecesInBudget = 16;
constexpr double kLeastPieceBytes = 16 << 10;

// A smaller loop is never opened.
constexpr double kLeastLoopBytes = 16 << 10;

std::vector<Program::Port> PortsLike(const Tensors& values, size_t donatable) {
  std::vector<Program::Port> ports;
  for (const Tensor& x : values) {
    ports.push_back({x.node->label, x.shape(), MemoryKind::kDevice,
                     ports.size() < donatable});
  }
  return ports;
}

// The large parameters of which only a few rows are touched, at places that are
// not known yet. A long scan has them. On the host, only those rows move.
std::vector<bool> FindWindowedParameters(const Graph& graph,
                                         double least_bytes) {
  constexpr int64_t kFewestWindows = 8;
  absl::flat_hash_set<Tensor> windowed;
  absl::flat_hash_set<Tensor> used_whole;
  for (const auto& node : graph.nodes) {
    for (size_t i = 0; i < node->operands.size(); ++i) {
      const Tensor x = node->operands[i];
      const bool is_window =
          i == 0 && TakesRowsAtRunTime(*node) &&
          kFewestWindows *
                  (node->Is<ViewOp>() ? Tensor{node.get()} : node->operands[1])
                      .size() <=
              x.size();
      (is_window ? windowed : used_whole).insert(x);
    }
  }
  for (const auto& node : graph.nodes) {
    if (node->Is<UpdateOp>() && used_whole.contains({node.get()}))
      used_whole.insert(node->operands[0]);
  }
  std::vector<bool> found;
  for (const Tensor& x : graph.parameters) {
    found.push_back(windowed.contains(x) && !used_whole.contains(x) &&
                    BytesOf(x) > least_bytes);
  }
  return found;
}

std::string Describe(const PlanStep& step) {
  const Node* node = step.node();
  const auto shapes = [](const auto& values) {
    std::vector<std::string> texts;
    for (const auto& x : values) {
      if (x.tensor.rank() > 0) texts.push_back(x.tensor.shape().ToString());
    }
    return absl::StrJoin(texts, ", ");
  };
  return absl::StrCat(node == nullptr ? "a copy"
                                      : absl::StrCat("the ", node->kind_name(),
                                                     " '", node->label, "'"),
                      ", which takes (", shapes(step.inputs), ") to (",
                      shapes(step.outputs), ")");
}

}  // namespace

void Plan::Measure() {
  device_bytes =
      held_bytes +
      MemoryModel(AssignBuffers(computation)).PeakBytes(MemoryKind::kDevice);
}

Planner::Planner(const Problem& problem, double scale, double budget,
                 const PlanBody& plan_body)
    : problem_(problem) {
  const double piece_bytes =
      std::max(kLeastPieceBytes, scale / kPiecesInBudget);
  const GraphInPieces cut = CutIntoPieces(
      *Flatten(*problem.computation.graph, builder_), piece_bytes, builder_);
  pieces_ = {.graph = cut.graph,
             .parameters = problem.computation.parameters,
             .results = PortsLike(cut.graph->results, 0)};
  const std::vector<bool> is_windowed =
      FindWindowedParameters(*cut.graph, piece_bytes);
  for (size_t i = 0; i < is_windowed.size(); ++i) {
    const bool stays = std::ranges::count(problem.resident_parameters, i) > 0;
    pieces_.parameters[i].memory_kind = is_windowed[i] && !stays
                                            ? MemoryKind::kPinnedHost
                                            : MemoryKind::kDevice;
  }
  absl::flat_hash_map<const Node*, std::shared_ptr<Graph>> bodies;
  for (const auto& node : cut.graph->nodes) {
    if (node->Is<WhileOp>()) bodies[node.get()] = DeepCopy(*node->regions[0]);
  }
  RunPasses(pieces_, {.memory_budget = static_cast<size_t>(scale),
                      .fit = FitOptions(),
                      .verify = problem.verifies});

  steps_ = ListSteps(pieces_, cut.result_of_piece, problem.machine);
  DescribePorts();
  PlaceLooseResults(budget);
  for (PlanStep& step : steps_.steps) {
    const auto body = bodies.find(step.node());
    if (body != bodies.end()) Open(step, *body->second, budget, plan_body);
  }
  HoistSteps(steps_);
  recomputation_.emplace(steps_, budget);
}

void Planner::DescribePorts() {
  const Computation& original = problem_.computation;
  for (int i = 0; i < steps_.parameter_count; ++i) {
    if (original.parameters[i].memory_kind != MemoryKind::kDevice ||
        pieces_.parameters[i].memory_kind != MemoryKind::kDevice) {
      steps_.values[i].must_be_on_device = false;
    }
  }
  for (const size_t i : problem_.resident_parameters) {
    steps_.values[i].must_be_on_device = true;
  }
  for (size_t i = 0; i < steps_.results.size(); ++i) {
    if (original.results[i].memory_kind != MemoryKind::kDevice) {
      steps_.results[i].must_be_on_device = false;
    }
  }
  for (const auto& [result, parameter] : problem_.feeds) {
    PlanResult& fed = steps_.results[result];
    fed.feeds = static_cast<int>(parameter);
    if (original.parameters[parameter].donatable) fed.donor = fed.feeds;
  }
}

// A result with no donor takes new memory in each run, and the caller may keep
// it through the next. So only the smallest stay on the device, and count
// twice.
void Planner::PlaceLooseResults(double budget) {
  constexpr double kShareForLooseResults = 1. / 64;
  std::vector<std::pair<double, size_t>> loose;
  for (size_t i = 0; i < steps_.results.size(); ++i) {
    if (steps_.results[i].donor != kNone) continue;
    loose.emplace_back(BytesOf(problem_.computation.graph->results[i]), i);
  }
  std::ranges::sort(loose);
  for (const auto& [bytes, i] : loose) {
    PlanResult& result = steps_.results[i];
    const bool is_small = bytes <= kTinyBytes ||
                          held_bytes_ + bytes <= kShareForLooseResults * budget;
    // It need not follow an argument that has no choice.
    if (result.feeds != kNone &&
        steps_.values[result.feeds].must_be_on_device.has_value()) {
      result.feeds = kNone;
    }
    if (!result.must_be_on_device) result.must_be_on_device = is_small;
    if (result.must_be_on_device == true) held_bytes_ += bytes;
  }
}

// The body is planned as a program whose results feed its parameters. The loop
// then takes each operand in the memory that the body's plan chose.
void Planner::Open(PlanStep& loop, const Graph& body, double budget,
                   const PlanBody& plan_body) {
  constexpr double kShareForBody = 0.97;
  const Instruction& closed = *loop.instruction;
  const double bytes = BytesOf(closed.inputs) + loop.scratch_bytes;
  if (bytes <= std::max(kLeastLoopBytes, kShareForBody * budget) ||
      closed.action != Action::kThunk) {
    return;
  }
  const size_t state = closed.outputs.size();
  Problem inner = {
      .computation = {.graph = DeepCopy(body),
                      .parameters = PortsLike(body.parameters, state),
                      .results = PortsLike(body.results, 0)},
      .machine = problem_.machine,
      .verifies = problem_.verifies};
  for (size_t i = 0; i < state; ++i) inner.feeds.push_back({i, i});
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    const int parameter = steps_.values[loop.inputs[i].value].parameter;
    if (parameter == kNone) continue;
    inner.computation.parameters[i].label = pieces_.parameters[parameter].label;
  }
  // What the condition reads stays where the passes have put it.
  Graph* condition =
      closed.regions.size() > 1 ? closed.node->regions[1].get() : nullptr;
  for (size_t i = 0; condition != nullptr && i < state; ++i) {
    const Tensor x = condition->parameters[i];
    const bool is_read =
        condition->results[0] == x ||
        std::ranges::any_of(condition->nodes, [&](const auto& node) {
          return std::ranges::count(node->operands, x) > 0;
        });
    if (!is_read) continue;
    inner.computation.parameters[i].memory_kind = x.memory();
    if (x.memory() == MemoryKind::kDevice)
      inner.resident_parameters.push_back(i);
  }
  Plan plan = plan_body(inner, kShareForBody * budget);
  if (plan.device_bytes >= bytes) return;

  OpenedLoop& opened = loops_.emplace_back(*closed.node, closed, plan.report);
  opened.node.regions[0] = plan.computation.graph;
  opened.instruction.node = &opened.node;
  opened.instruction.outputs = opened.node.results();
  opened.instruction.regions[0] = *std::move(plan.computation.instructions);
  loop.instruction = &opened.instruction;
  loop.seconds =
      plan.report.prediction.seconds *
      static_cast<double>(opened.node.As<WhileOp>().trip_count.value_or(1));
  loop.scratch_bytes = plan.device_bytes;
  loop.description = plan.largest_step;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    const MemoryKind kind = plan.computation.parameters[i].memory_kind;
    loop.inputs[i].on_host = kind != MemoryKind::kDevice;
    if (kind == MemoryKind::kDevice)
      loop.scratch_bytes -= BytesOf(body.parameters[i]);
    if (i >= state) continue;
    loop.outputs[i].on_host = loop.inputs[i].on_host;
    if (condition != nullptr) condition->parameters[i].node->memory = {kind};
  }
}

Plan Planner::Make(const Recipe& recipe, double limit) const {
  const Machine& machine = problem_.machine;
  const ResidencyOptions options = {limit, recipe.headroom, recipe.port_weight};
  const Steps on_device = recomputation_->Apply(recipe.recomputed_share);
  // Where the arrays would lie decides which work is better off on the host.
  Steps steps = on_device;
  PrepareDeliveries(steps);
  steps = MoveToHost(on_device, PlanResidency(steps, machine, options).homes,
                     recipe.host_share);
  PrepareDeliveries(steps);
  Residency residency = PlanResidency(steps, machine, options);
  StretchCopies(steps, machine, limit, residency);

  WrittenPlan written = WritePlan(problem_.computation, steps, residency);
  Plan plan = {.computation = std::move(written.computation),
               .report = Summarise(steps, std::move(written.traffic)),
               .live_bytes = residency.profile.Peak(),
               .held_bytes = held_bytes_,
               .largest_step = "its arguments and results"};
  plan.report.prediction = PredictTime(plan.computation, machine);
  if (residency.largest_step != kNone) {
    const PlanStep& step = steps.steps[residency.largest_step];
    plan.largest_step =
        step.description.empty() ? Describe(step) : step.description;
  }
  return plan;
}

FitReport Planner::Summarise(const Steps& steps,
                             std::vector<FitReport::Traffic> traffic) const {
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
    const auto loop =
        std::ranges::find(loops_, step.instruction,
                          [](const OpenedLoop& x) { return &x.instruction; });
    if (loop == loops_.end()) continue;
    const auto trips =
        static_cast<double>(loop->node.As<WhileOp>().trip_count.value_or(1));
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

}  // namespace sluice::compiler
