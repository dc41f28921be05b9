#include "sluice/compiler/passes/joint_kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/loops.h"
#include "sluice/compiler/ir/members.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

// Each total takes registers, and shared memory on a GPU.
constexpr size_t kMostTotals = 12;

// Which elements of a value one iteration of the kernel wants. These are bits.
using Reach = uint8_t;
constexpr Reach kOwnElement = 1;  // The one with the iteration's number.
constexpr Reach kOwnResult = 2;   // The one with the number of its result.
constexpr Reach kElsewhere = 4;

bool HasSerialLoops(const Instruction& kernel) {
  return kernel.node->Is<ReduceOp, ScanOp>();
}

// Whether the kernel is best in tiles, which one with serial loops never has.
bool Transposes(const Instruction& kernel) {
  return std::ranges::any_of(kernel.members, [](const Node* node) {
    if (!node->Is<ViewOp>()) return false;
    const Tensor array = node->operands[0];
    Dims axes = node->As<ViewOp>().map.axes;
    std::erase(axes, ViewMap::kNoAxis);
    return !axes.empty() && array.size() >= kWarp * kWarp &&
           std::ranges::max(axes) != axes.back();
  });
}

// Whether one kernel can have the loops of both.
bool LoopsAgree(const Instruction& a, const Instruction& b) {
  if (!HasSerialLoops(a)) return !HasSerialLoops(b) || LoopsAgree(b, a);
  const Node& root = *a.node;
  const bool is_in_order =
      root.Is<ReduceOp>() && !root.As<ReduceOp>().may_reorder;
  if (!HasSerialLoops(b)) {
    // One thread goes along a whole row that must be reduced in order.
    const bool is_per_result =
        b.outputs[0].size() == root.shapes[0].element_count();
    return !Transposes(b) && (is_per_result || !is_in_order);
  }
  return root.Is<ReduceOp>() && !is_in_order && b.node->Is<ReduceOp>() &&
         b.node->As<ReduceOp>().may_reorder &&
         LoopsOf(root) == LoopsOf(*b.node) && PartsOf(root) == PartsOf(*b.node);
}

// Follows the indices of a kernel from its outputs back to its inputs.
class Reaches {
 public:
  explicit Reaches(const Instruction& kernel)
      : loops_(LoopsOf(*kernel.node)),
        results_(Iterations(loops_, /*serial=*/false)),
        size_(results_ * Iterations(loops_, /*serial=*/true)),
        has_results_(kernel.node->Is<ReduceOp>() &&
                     PartsOf(*kernel.node) == 1) {
    for (const Tensor& output : kernel.outputs)
      reaches_[output] |= OfOutput(output);
    const std::vector<Node*> members = MembersInOrder(kernel);
    for (Node* node : std::views::reverse(members)) {
      for (size_t i = 0; i < node->operands.size(); ++i) {
        const Reach reach = Through(*node, i);
        reaches_[node->operands[i]] |= reach;
      }
    }
  }

  Reach Of(Tensor x) const {
    const auto found = reaches_.find(x);
    return found == reaches_.end() ? 0 : found->second;
  }

  // Partial totals count as results, but only the kernel's end can have them.
  Reach OfOutput(Tensor x) const {
    if (x.node->Is<ReduceOp>()) return kOwnResult;
    if (x.size() == size_) return kOwnElement;
    return has_results_ && x.size() == results_ ? kOwnResult : kElsewhere;
  }

 private:
  Reach Through(Node& node, size_t operand) const {
    const Tensor x = node.operands[operand];
    if (node.Is<ReduceOp, ScanOp>()) {
      return operand < node.shapes.size() ? kOwnElement : kElsewhere;
    }
    if (x.size() == 1 && size_ > 1)
      return has_results_ && results_ == 1 ? kOwnResult : kElsewhere;
    const Reach reach = Of({&node});
    if (node.Is<MapOp, ReshapeOp>() || (node.Is<ViewOp>() && operand > 0))
      return reach;
    const std::optional<Dims> spread = BroadcastAxes(node);
    const bool spreads_results =
        has_results_ && reach == kOwnElement && spread &&
        LoopsOver(DimsOf(node.shapes[0]), *spread) == loops_;
    return spreads_results ? kOwnResult : kElsewhere;
  }

  const Loops loops_;
  const int64_t results_;
  const int64_t size_;
  const bool has_results_;
  absl::flat_hash_map<Tensor, Reach> reaches_;
};

bool HaveEqualBytes(Tensor a, Tensor b) {
  return a.shape().host_byte_size() == b.shape().host_byte_size();
}

// An output may overwrite an input if each element is read only where its
// replacement is made.
bool WorksInPlace(const Instruction& kernel, const Reaches& reaches) {
  for (const Tensor& input : kernel.inputs) {
    for (const Tensor& output : kernel.outputs) {
      if (HaveEqualBytes(input, output) &&
          (reaches.Of(input) != reaches.OfOutput(output) ||
           input.size() != output.size())) {
        return false;
      }
    }
  }
  return true;
}

// Whether `part` could overwrite an array that the joint kernel also reads.
bool CouldOverwrite(const Instruction& part, const Instruction& joint) {
  return part.in_place && std::ranges::any_of(part.inputs, [&](Tensor input) {
           return !joint.members.contains(input.node) &&
                  std::ranges::any_of(part.outputs, [&](Tensor output) {
                    return HaveEqualBytes(input, output);
                  });
         });
}

}  // namespace

std::optional<Instruction> JointKernel(
    const Instruction& first, const Instruction& second,
    absl::FunctionRef<bool(Tensor)> is_needed_later) {
  if (first.members.size() + second.members.size() > kMostOperations ||
      !LoopsAgree(first, second)) {
    return std::nullopt;
  }
  Instruction joint = first;
  if (!HasSerialLoops(first)) joint.node = second.node;
  joint.members.insert(second.members.begin(), second.members.end());
  std::erase_if(joint.outputs, [&](Tensor x) { return !is_needed_later(x); });
  joint.outputs.insert(joint.outputs.end(), second.outputs.begin(),
                       second.outputs.end());
  joint.inputs = InputsOf(joint);
  joint.cost += second.cost;
  joint.cost_in_registers += second.cost_in_registers;
  if (joint.inputs.size() > kMostInputs || joint.outputs.size() > kMostOutputs)
    return std::nullopt;

  // Whatever was stored is computed only once for each of its elements.
  const Reaches reaches(joint);
  const auto is_computed_once = [&](Tensor x) {
    if (!joint.members.contains(x.node)) return true;
    return reaches.OfOutput(x) != kElsewhere &&
           (reaches.Of(x) & ~reaches.OfOutput(x)) == 0;
  };
  for (const Tensors* stored :
       {&first.inputs, &first.outputs, &second.inputs, &second.outputs}) {
    if (!std::ranges::all_of(*stored, is_computed_once)) return std::nullopt;
  }
  size_t totals = 0;
  for (const Node* node : joint.members) {
    if (node->Is<ReduceOp>()) totals += node->shapes.size();
  }
  joint.in_place = WorksInPlace(joint, reaches);
  const bool needs_more_memory =
      !joint.in_place &&
      (CouldOverwrite(first, joint) || CouldOverwrite(second, joint));
  if (totals > kMostTotals || needs_more_memory) return std::nullopt;
  return joint;
}

}  // namespace sluice::compiler
