#include "sluice/compiler/emit/emit.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/codegen/kernel_module.h"
#include "sluice/compiler/codegen/small_loop.h"
#include "sluice/compiler/emit/memory.h"
#include "sluice/compiler/ir/views.h"
#include "sluice/compiler/passes/fuse.h"
#include "sluice/compiler/passes/overlap.h"
#include "sluice/compiler/passes/place.h"
#include "sluice/compiler/passes/schedule.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::compiler {
namespace {

using Values = std::vector<Value>;

std::vector<MemoryKind> MemoryOf(const std::vector<Program::Port>& ports) {
  std::vector<MemoryKind> kinds;
  for (const Program::Port& port : ports) kinds.push_back(port.memory_kind);
  return kinds;
}

// A host call's region, as a program of its own.
Program HostProgram(const Node& call) {
  const auto ports = [](std::string_view prefix, const Tensors& tensors) {
    std::vector<Program::Port> list;
    for (const Tensor& x : tensors) {
      list.push_back({absl::StrCat(prefix, list.size()), ShapeInMemory(x)});
    }
    return list;
  };
  const std::shared_ptr<Graph>& graph = call.regions[0];
  return Emit("host",
              {graph, ports("argument", graph->parameters),
               ports("result", graph->results)},
              /*for_gpu_too=*/false)
      .program;
}

Steps Plan(const Graph& graph, bool is_loop_body) {
  Steps steps =
      OverlapCopies(graph, Schedule(graph, Fuse(graph), is_loop_body));
  for (Step& step : steps) {
    const Node& node = *step.node;
    if (!node.Is<WhileOp>() && !node.Is<CaseOp>()) continue;
    for (const auto& region : node.regions) {
      step.regions.push_back(
          Plan(*region, node.Is<WhileOp>() && step.regions.empty()));
    }
  }
  return steps;
}

class Emitter {
 public:
  explicit Emitter(std::string_view name) : builder_(name) {}

  CompiledProgram Run(const Entry& entry, bool for_gpu_too) {
    Graph& graph = *entry.graph;
    Place(graph, MemoryOf(entry.parameters), MemoryOf(entry.results));
    Steps steps = Plan(graph, /*is_loop_body=*/false);
    WriteKernels(steps);
    if (!code_.empty()) module_ = builder_.AddModule(code_.Finish(for_gpu_too));

    Memory memory(builder_, graph, steps);
    for (size_t i = 0; i < entry.parameters.size(); ++i) {
      const Program::Port& port = entry.parameters[i];
      memory.Bind(graph.parameters[i],
                  builder_.Parameter(port.name, port.shape,
                                     {port.memory_kind, port.donatable}),
                  port.donatable);
    }
    EmitAll(steps, memory);
    for (size_t i = 0; i < entry.results.size(); ++i) {
      const Program::Port& port = entry.results[i];
      builder_.Result(port.name, builder_.Slice(memory.Read(graph.results[i]),
                                                0, port.shape));
    }
    absl::StatusOr<Program> program = builder_.Build();
    if (!program.ok()) throw Refusal(program.status());
    return {*program, std::move(channels_), graph.has_effects};
  }

 private:
  void WriteKernels(Steps& steps) {
    for (Step& step : steps) {
      if (step.action == Action::kKernel) {
        kernels_[step.node] = code_.Add(step);
      } else if (const std::optional<SmallLoop> loop = WriteSmallLoop(step)) {
        kernels_[step.node] = code_.AddForOneThread(step, *loop);
        step.action = Action::kKernel;
        step.cost = loop->cost;
      } else {
        for (Steps& region : step.regions) WriteKernels(region);
      }
    }
  }

  void EmitAll(const Steps& steps, Memory& memory) {
    for (const Step& step : steps) {
      switch (step.action) {
        case Action::kKernel:
          Launch(step, memory);
          break;
        case Action::kAlias:
          for (size_t i = 0; i < step.outputs.size(); ++i) {
            memory.Alias(step.outputs[i], step.inputs[i],
                         ContiguousStart(*step.node).value_or(0));
          }
          break;
        case Action::kThunk:
          Thunk(step, memory);
          break;
        case Action::kStart:
          finishers_[step.node] = Start(step, memory);
          break;
        case Action::kDone:
          builder_.NameNext(step.node->label);
          finishers_.extract(step.node).mapped()();
          builder_.NameNext("");
          break;
      }
      memory.Release(step);
    }
  }

  // The step's inputs after its targets, and then its outputs. The next thunk
  // gets the step's name.
  std::pair<Values, Values> Operands(const Step& step, Memory& memory) {
    Values inputs;
    Values outputs;
    for (size_t i = step.updated_count(); i < step.inputs.size(); ++i) {
      inputs.push_back(memory.Read(step.inputs[i]));
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      outputs.push_back(
          i < step.updated_count()
              ? memory.TakeOver(step.outputs[i], step.inputs[i], step)
              : memory.Allocate(step.outputs[i], step));
    }
    builder_.NameNext(step.node->label);
    return {std::move(inputs), std::move(outputs)};
  }

  void Launch(const Step& step, Memory& memory) {
    const auto [inputs, outputs] = Operands(step, memory);
    std::vector<LaunchArgument> arguments;
    for (const Value& input : inputs) arguments.push_back(In(input));
    for (const Value& output : outputs) {
      arguments.push_back(step.updated_count() > 0 ? InOut(output)
                                                   : Out(output));
    }
    const auto& [name, grid] = kernels_.at(step.node);
    builder_.Launch(module_, name, arguments,
                    {.grid = {grid.blocks},
                     .block = {grid.threads},
                     .in_place = step.in_place,
                     .cost = step.cost});
  }

  void Thunk(const Step& step, Memory& memory) {
    const Node& node = *step.node;
    if (node.Is<WhileOp>() || node.Is<CaseOp>() || node.Is<GemmOp>() ||
        node.Is<WriteWindowOp>()) {
      const auto [inputs, outputs] = Operands(step, memory);
      return WriteTo(outputs, step, inputs);
    }
    Values inputs;
    for (const Tensor& input : step.inputs)
      inputs.push_back(memory.Read(input));
    builder_.NameNext(node.label);
    const Values outputs = Produce(node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      memory.Bind(step.outputs[i], outputs[i], /*is_writable=*/true);
    }
  }

  // The thunks that are told where their outputs go.
  void WriteTo(const Values& outputs, const Step& step, const Values& inputs) {
    const Node& node = *step.node;
    if (node.Is<GemmOp>()) {
      builder_.Gemm(inputs[0], inputs[1],
                    {.transpose_a = node.numbers[0] != 0,
                     .transpose_b = node.numbers[1] != 0,
                     .out = outputs[0],
                     .precision = static_cast<GemmPrecision>(node.numbers[2])});
    } else if (node.Is<WriteWindowOp>()) {
      builder_.DynamicUpdateSlice(outputs[0], inputs[0],
                                  absl::MakeSpan(inputs).subspan(1));
    } else if (node.Is<CaseOp>()) {
      std::vector<std::function<void()>> branches;
      for (size_t i = 0; i < node.regions.size(); ++i) {
        branches.emplace_back([&, i] { Region(step, i, inputs, outputs); });
      }
      builder_.Switch(inputs[0], branches);
    } else {
      Values operands = outputs;
      operands.insert(operands.end(), inputs.begin(), inputs.end());
      const auto body = [&] { Region(step, 0, operands, outputs); };
      if (node.regions.size() == 1) return builder_.Loop(node.numbers[0], body);
      const Values predicate = {
          builder_.Temporary(Shape(ElementType::kPred, {}))};
      builder_.While(
          [&] {
            Region(step, 1, operands, predicate);
            return predicate[0];
          },
          body);
    }
  }

  // The thunks that make their own.
  Values Produce(const Node& node, const Values& inputs) {
    if (node.Is<ReadWindowOp>()) {
      return {builder_.DynamicSlice(inputs[0],
                                    absl::MakeSpan(inputs).subspan(1),
                                    node.shapes[0].dimensions())};
    }
    if (node.Is<SortOp>()) {
      const SortOptions options = {.descending = node.numbers[0] != 0};
      if (inputs.size() == 1) return {builder_.Sort(inputs[0], options)};
      const auto [keys, values] =
          builder_.SortPairs(inputs[0], inputs[1], options);
      return {keys, values};
    }
    const auto reduction = static_cast<Reduction>(node.numbers[0]);
    return {node.Is<ScanRowsOp>()
                ? builder_.Scan(reduction, inputs[0])
                : builder_.Reduce(reduction, inputs[0], {.batch_rank = 1})};
  }

  void Region(const Step& step, size_t which, const Values& operands,
              const Values& results) {
    const Graph& graph = *step.node->regions[which];
    const bool is_loop_body = step.node->Is<WhileOp>() && which == 0;
    Memory memory(builder_, graph, step.regions[which]);
    memory.WriteResultsTo(results, is_loop_body);
    for (size_t i = is_loop_body ? results.size() : 0;
         i < graph.parameters.size(); ++i) {
      const Tensor parameter = graph.parameters[i];
      memory.Bind(parameter, operands[parameter.node->numbers[0]],
                  /*is_writable=*/false);
    }
    EmitAll(step.regions[which], memory);
    memory.FinishResults();
  }

  // Returns what emits the Done.
  std::function<void()> Start(const Step& step, Memory& memory) {
    const Node& node = *step.node;
    if (node.Is<TransferOp>()) {
      const Tensor source = step.inputs[0];
      const Value destination = memory.Allocate(step.outputs[0], step);
      if (source.is_splat() || source.size() == 0) {
        memory.Assign(source, destination);
        return [] {};
      }
      builder_.NameNext(node.label);
      return
          [this, copy = builder_.CopyStart(memory.Read(source), destination)] {
            builder_.CopyDone(copy);
          };
    }
    auto [inputs, outputs] = Operands(step, memory);
    if (node.Is<HostCallOp>()) {
      inputs.insert(inputs.begin(), outputs.begin(),
                    outputs.begin() + step.updated_count());
      const HostExecuteOptions options = {.results = outputs,
                                          .pure = !node.has_effects()};
      const Pending call =
          node.regions.empty()
              ? builder_.HostExecuteStart(node.text, inputs, options)
              : builder_.HostExecuteStart(HostProgram(node), inputs, options);
      return [this, call] { builder_.HostExecuteDone(call); };
    }
    const int64_t channel = std::ssize(channels_);
    channels_.push_back(node.numbers[0]);
    if (node.Is<SendOp>()) {
      builder_.Send(channel, inputs[0]);
      return [this, channel] { builder_.SendDone(channel); };
    }
    builder_.Recv(channel, outputs[0]);
    return [this, channel] { builder_.RecvDone(channel); };
  }

  ProgramBuilder builder_;
  KernelModule code_;
  Module module_;
  absl::flat_hash_map<const Node*, KernelModule::Kernel> kernels_;
  absl::flat_hash_map<const Node*, std::function<void()>> finishers_;
  std::vector<int64_t> channels_;
};

}  // namespace

CompiledProgram Emit(std::string_view name, const Entry& entry,
                     bool for_gpu_too) {
  return Emitter(name).Run(entry, for_gpu_too);
}

}  // namespace sluice::compiler
