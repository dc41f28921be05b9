#include "sluice/compiler/passes/fuse.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sluice/compiler/base/refusal.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// These keep a kernel within a launch's limits, and quick to compile.
constexpr size_t kMostInputs = 64;
constexpr size_t kMostOutputs = 16;
constexpr size_t kMostOperations = 1000;
constexpr size_t kMostArguments = 256;

bool Fuses(Node& node) {
  return Tensor{&node}.is_splat() ||
         (node.op >= Op::kIota && node.op <= Op::kConcatenate);
}

// It computes nothing, and reads at most one element for each of its own.
bool IsFree(const Node& node) {
  return node.Is<ConstantOp>() || node.Is<IotaOp>() || node.Is<ReshapeOp>() ||
         (node.Is<ViewOp>() &&
          std::ranges::all_of(
              node.operands | std::views::drop(1),
              [](Tensor offset) { return offset.rank() == 0; }));
}

// The work for one element, where an addition is 1.
double Weight(const Node& node) {
  if (IsFree(node)) return 0;
  if (!node.Is<MapOp>()) return 4;
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, node.text) != names.end();
  };
  double weight = 1;
  if (is_among({Function::kDivide, Function::kSqrt, Function::kRsqrt}))
    weight = 2;
  if (is_among({Function::kExp, Function::kExpm1, Function::kLog,
                Function::kLog1p, Function::kTanh}))
    weight = 16;
  if (is_among({Function::kAtan2, Function::kCbrt, Function::kCos,
                Function::kPower, Function::kRemainder, Function::kSin,
                Function::kTan})) {
    weight = 128;
  }
  return IsComplex(node.operands[0].type()) ? 4 * weight : weight;
}

// The elements that a kernel with this root goes through.
int64_t Extent(const Node& root) {
  if (root.Is<ReduceOp>()) return root.operands[0].size();
  if (root.Is<UpdateOp>()) return root.operands[root.shapes.size()].size();
  return root.shapes[0].element_count();
}

// One place where a value is wanted.
struct Context {
  // Each element once, in the kernel's own order.
  static constexpr int kStraight = 0;

  int kernel;      // The position of its root.
  int path;        // Names the chain of views from the root.
  double repeats;  // How often each element is computed.
};

struct Facts {
  // Of the node and all that could fuse into it: the work for one element, and
  // the elements read in all.
  double weight = 0;
  double reads = 0;

  std::vector<Context> contexts;
  std::optional<int> needed_at;  // The first position that needs it in memory.
  bool is_updated = false;
};

struct Kernel {
  Step step;
  absl::flat_hash_set<Tensor>
      frontier;  // Wanted, and not yet decided or stored.
  absl::flat_hash_set<Tensor> crooked;  // Inputs that are not read straight.
  size_t operations = 0;
  double weight = 0;
};

class Fuser {
 public:
  explicit Fuser(const Graph& graph) : graph_(graph) {}

  Steps Run() {
    for (const auto& node : graph_.nodes) Measure(*node);
    const int end = static_cast<int>(graph_.nodes.size());
    for (const Tensor& result : graph_.results) Need(result, end);
    kernels_.resize(end);
    for (int position = end; position-- > 0;) {
      Decide(*graph_.nodes[position], position);
    }
    Steps steps;
    for (std::optional<Kernel>& kernel : kernels_) {
      if (!kernel) continue;
      if (kernel->step.action == Action::kKernel) Finish(*kernel);
      steps.push_back(std::move(kernel->step));
      if (steps.back().action != Action::kStart) continue;
      Step done = steps.back();
      std::copy_n(done.outputs.begin(), done.updated_count(),
                  done.inputs.begin());
      done.action = Action::kDone;
      steps.push_back(std::move(done));
    }
    return steps;
  }

 private:
  void Measure(Node& node) {
    for (const Tensor& result : node.results()) {
      facts_[result].reads = Fuses(node) ? 0 : result.size();
    }
    if (node.Is<UpdateOp>()) {
      for (size_t i = 0; i < node.shapes.size(); ++i) {
        facts_[Unreshaped(node.operands[i])].is_updated = true;
      }
    }
    if (!Fuses(node)) return;
    Facts& facts = facts_.at({&node});
    facts.weight = Weight(node);
    const double size = node.shapes[0].element_count();
    for (const Tensor& operand : node.operands) {
      const Facts& source = facts_.at(operand);
      facts.weight += source.weight;
      facts.reads += source.reads * std::min(1.0, size / operand.size());
    }
  }

  static Tensor Unreshaped(Tensor x) {
    return x.node->Is<ReshapeOp>() ? x.node->operands[0] : x;
  }

  void Need(Tensor x, int position) {
    std::optional<int>& needed_at = facts_.at(x).needed_at;
    needed_at = std::min(needed_at.value_or(position), position);
  }

  void Decide(Node& node, int position) {
    if (Fuses(node)) return DecideFusible(node, position);
    for (const Tensor& result : node.results()) ReadBack(result);
    if (node.Is<ReduceOp>() || node.Is<UpdateOp>()) {
      AddKernel(node, position);
    } else if (!node.Is<ParameterOp>() && !node.Is<ConstantOp>()) {
      const bool is_async =
          node.Is<HostCallOp>() || node.Is<SendOp>() || node.Is<RecvOp>();
      AddStep(node.Is<BarrierOp>() ? Action::kAlias
              : is_async           ? Action::kStart
                                   : Action::kThunk,
              node, position);
    }
  }

  void DecideFusible(Node& node, int position) {
    const Tensor x = {&node};
    const Facts& facts = facts_.at(x);
    const bool is_source = node.operands.empty();
    const bool aliases = ContiguousStart(node).has_value();
    // Read late, a part of an array would make an update copy the whole.
    const bool reads_early = node.Is<ViewOp>() &&
                             x.size() < node.operands[0].size() &&
                             facts_.at(Unreshaped(node.operands[0])).is_updated;
    const bool inlines =
        is_source || (!reads_early && HasRoom(node) &&
                      (aliases || (!facts.needed_at && IsWorthInlining(node))));
    if (inlines) {
      for (const Context& context : facts.contexts) Absorb(node, context);
      if (!facts.needed_at || IsMadeOnDemand(x)) return;
    } else if (const Context* host =
                   aliases || reads_early ? nullptr : Host(x)) {
      Absorb(node, *host);
      kernels_[host->kernel]->step.outputs.push_back(x);
      return ReadBack(x);
    } else {
      ReadBack(x);
    }
    if (aliases && !(reads_early && x.memory() == MemoryKind::kDevice)) {
      AddStep(Action::kAlias, node, position);
    } else {
      AddKernel(node, position);
    }
  }

  static bool IsMadeOnDemand(Tensor x) {
    return x.is_splat() && (x.shape().host_byte_size() <= kLargestStoredSplat ||
                            FillPattern(x));
  }

  bool HasRoom(Node& node) const {
    return std::ranges::all_of(
        facts_.at({&node}).contexts, [&](Context context) {
          const Kernel& kernel = *kernels_[context.kernel];
          return kernel.operations < kMostOperations &&
                 kernel.frontier.size() + node.operands.size() <=
                     kMostInputs + 1;
        });
  }

  bool IsWorthInlining(Node& node) const {
    const Facts& facts = facts_.at({&node});
    const std::vector<Context>& contexts = facts.contexts;
    if (IsFree(node) || (contexts.size() == 1 && contexts[0].repeats <= 1)) {
      return true;
    }
    const double size = node.shapes[0].element_count();
    const double places = contexts.size();
    const bool moves_less = facts.reads * (places - 1) <= size * (places + 1);
    return size == 1 || facts.reads == 0 ? facts.weight <= 12
                                         : facts.weight <= 4 && moves_less;
  }

  // The context of a kernel that can store `x` before anything else wants it.
  const Context* Host(Tensor x) const {
    const Facts& facts = facts_.at(x);
    if (facts.contexts.empty() || !HasRoom(*x.node)) return nullptr;
    const Context& first =
        *std::ranges::min_element(facts.contexts, {}, &Context::kernel);
    const Step& step = kernels_[first.kernel]->step;
    const bool suits =
        first.path == Context::kStraight && !step.node->Is<UpdateOp>() &&
        step.outputs.size() < kMostOutputs &&
        first.kernel < facts.needed_at.value_or(first.kernel + 1) &&
        std::ranges::count(facts.contexts, first.kernel, &Context::kernel) == 1;
    return suits ? &first : nullptr;
  }

  // The kernels that want `x` read it from memory.
  void ReadBack(Tensor x) {
    for (const Context& context : facts_.at(x).contexts) {
      if (context.path == Context::kStraight) continue;
      kernels_[context.kernel]->crooked.insert(x);
    }
  }

  void AddStep(Action action, Node& node, int position) {
    for (const Tensor& operand : node.operands) Need(operand, position);
    kernels_[position] = {{action, &node, node.operands, node.results()}};
  }

  void AddKernel(Node& node, int position) {
    Kernel& kernel = kernels_[position].emplace(
        Kernel{{Action::kKernel, &node, {}, node.results()}});
    for (size_t i = 0; i < kernel.step.updated_count(); ++i) {
      Need(node.operands[i], position);
      kernel.step.inputs.push_back(node.operands[i]);
    }
    Absorb(node, {position, Context::kStraight, 1});
  }

  // Makes the node part of a kernel, which then wants its operands.
  void Absorb(Node& node, const Context& context) {
    Kernel& kernel = *kernels_[context.kernel];
    kernel.step.members.insert(&node);
    kernel.frontier.erase({&node});
    ++kernel.operations;
    const bool updates = node.Is<UpdateOp>();
    const int64_t extent = Extent(node);
    kernel.weight += Weight(node) * context.repeats *
                     (updates ? extent : node.shapes[0].element_count());
    const size_t first = updates ? node.shapes.size() : 0;
    for (size_t i = first; i < node.operands.size(); ++i) {
      const Tensor operand = node.operands[i];
      const bool is_part =
          node.Is<ConcatenateOp>() || (node.Is<PadOp>() && i == 0);
      Context inner = context;
      if (!is_part)
        inner.repeats *= static_cast<double>(extent) / operand.size();
      if (is_part || (node.Is<ViewOp>() && i == 0) ||
          operand.size() != extent) {
        inner.path = Path(context.path, node, i);
      }
      kernel.frontier.insert(operand);
      std::vector<Context>& contexts = facts_.at(operand).contexts;
      const bool is_known = std::ranges::any_of(contexts, [&](Context known) {
        return known.kernel == inner.kernel && known.path == inner.path;
      });
      if (!is_known) contexts.push_back(inner);
    }
  }

  int Path(int parent, const Node& node, size_t operand) {
    const int next = static_cast<int>(paths_.size()) + 1;
    return paths_.try_emplace({parent, &node, operand}, next).first->second;
  }

  // Lists the inputs in the order of a walk, so that like kernels match.
  static void Finish(Kernel& kernel) {
    Step& step = kernel.step;
    const size_t targets = step.updated_count();
    absl::flat_hash_set<Tensor> seen;
    Tensors stack(step.node->operands.rbegin(),
                  step.node->operands.rend() - targets);
    while (!stack.empty()) {
      const Tensor x = stack.back();
      stack.pop_back();
      if (!seen.insert(x).second) continue;
      if (step.members.contains(x.node)) {
        stack.insert(stack.end(), x.node->operands.rbegin(),
                     x.node->operands.rend());
      } else {
        step.inputs.push_back(x);
      }
    }
    if (step.inputs.size() + step.outputs.size() > kMostArguments) {
      Unsupported(step.node->label, " has too many operands");
    }

    const int64_t extent = Extent(*step.node);
    step.in_place = Fuses(*step.node);
    step.cost = 1 + kernel.weight / 2 + extent;
    step.cost_in_registers = (kernel.weight + extent) / 2;
    for (const Tensor& input : step.inputs) {
      step.cost += std::min(input.size(), extent);
      for (const Tensor& output : step.outputs) {
        step.in_place &=
            !kernel.crooked.contains(input) ||
            input.shape().host_byte_size() != output.shape().host_byte_size();
      }
    }
  }

  const Graph& graph_;
  absl::flat_hash_map<Tensor, Facts> facts_;    // Measure adds every key.
  std::vector<std::optional<Kernel>> kernels_;  // By position; other steps too.
  absl::flat_hash_map<std::tuple<int, const Node*, size_t>, int> paths_;
};

}  // namespace

Steps Fuse(const Graph& graph) { return Fuser(graph).Run(); }

std::optional<uint32_t> FillPattern(Tensor x) {
  if (!x.is_splat() || x.size() == 0 || x.shape().host_byte_size() % 4 != 0)
    return std::nullopt;
  std::string bytes = x.node->text;
  while (bytes.size() < 8) bytes += bytes;
  if (bytes.substr(4) != bytes.substr(0, bytes.size() - 4)) return std::nullopt;
  uint32_t pattern = 0;
  std::memcpy(&pattern, bytes.data(), sizeof(pattern));
  return pattern;
}

}  // namespace sluice::compiler
