#include "sluice/compiler/codegen/small_loop.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sluice/compiler/codegen/body.h"
#include "sluice/compiler/codegen/host_schedule.h"
#include "sluice/compiler/codegen/scalars.h"
#include "sluice/compiler/ir/views.h"

namespace sluice::compiler {
namespace {

using absl::StrAppend;
using absl::StrAppendFormat;
using absl::StrCat;
using Pointers = std::vector<std::string>;

constexpr double kLargestLoopCost = 1e9;
// The work after which an uncounted loop's kernel returns. It is a few hundred
// times that of launching the kernel again.
constexpr double kUncountedLoopCost = 2e5;
constexpr int64_t kLargestLocal = 128;  // In elements.
constexpr size_t kMostLocalBytes = 16 << 10;
// Half of the stack that every thread of a GPU has from the start.
constexpr size_t kMostStackBytes = 512;
constexpr size_t kMostInstructions = 128;
constexpr size_t kMostOperands = 128;

bool IsSmall(Tensor x) { return x.size() <= kLargestLocal; }

// Whether the instruction and those nested in it can go into one kernel. It
// adds their number to `count`.
bool Suits(const Instruction& instruction, size_t& count) {
  const auto is_plain = [](Tensor x) {
    return x.size() > 0 && x.memory() == MemoryKind::kDevice;
  };
  const auto suits = [&](const Instructions& region) {
    return std::ranges::all_of(
        region, [&](const Instruction& inner) { return Suits(inner, count); });
  };
  const Node& node = *instruction.node;
  const bool is_outermost = count == 0;
  return ++count <= kMostInstructions &&
         instruction.cost <= kLargestInstructionCost &&
         (instruction.action == Action::kKernel ||
          instruction.action == Action::kAlias || node.Is<CaseOp>() ||
          (node.Is<WhileOp>() &&
           (is_outermost || node.As<WhileOp>().trip_count))) &&
         std::ranges::all_of(instruction.inputs, is_plain) &&
         std::ranges::all_of(instruction.outputs, is_plain) &&
         std::ranges::all_of(instruction.regions, suits);
}

// Whether the instruction may overwrite `x`, as far as its own graph is
// concerned.
bool IsLastUse(Tensor x, const Instruction& user,
               const Instructions& instructions, const Graph& graph) {
  return std::ranges::count(graph.results, x) == 0 &&
         std::ranges::all_of(instructions, [&](const Instruction& instruction) {
           const bool ran_earlier =
               &instruction < &user && instruction.action != Action::kAlias;
           return ran_earlier || std::ranges::count(instruction.inputs, x) ==
                                     (&instruction == &user ? 1 : 0);
         });
}

class LoopWriter {
 public:
  explicit LoopWriter(bool for_gpu) : for_gpu_(for_gpu) {}

  const std::string& text() const { return text_; }

  // Returns the cost, unless the loop turns out too large.
  std::optional<double> Write(const Instruction& loop) {
    Pointers operands;
    for (size_t i = 0; i < loop.inputs.size(); ++i) {
      const bool is_state = i < loop.updated_count();
      const std::string& name = operands.emplace_back(StrCat("operand", i));
      StrAppend(
          &text_, "auto* const ", name, " = ",
          is_state ? StrCat("out", i) : StrCat("in", i - loop.updated_count()),
          ";\n");
      if (is_state && IsSmall(loop.inputs[i]))
        operands[i] = CopyOf(loop.inputs[i], name);
    }
    const double cost = Loop(loop, operands);
    for (size_t i = 0; i < loop.updated_count(); ++i) {
      if (IsSmall(loop.inputs[i]))
        Assign(loop.inputs[i], StrCat("operand", i), operands[i]);
    }
    if (!fits_ || cost > kLargestLoopCost) return std::nullopt;
    return cost + 1;
  }

 private:
  // Where a value lies.
  struct Place {
    std::string pointer;
    bool is_state = false;  // A large array that may be changed where it is.
  };

  // These three return the cost of what they write.

  double Loop(const Instruction& instruction, const Pointers& operands) {
    const Graph& body = *instruction.node->regions[0];
    const std::optional<int64_t> count =
        instruction.node->As<WhileOp>().trip_count;
    const size_t start = text_.size();
    double cost = 1;
    if (!count) {
      cost += Region(instruction, 1, operands);
      const std::string test = Read(instruction.node->regions[1]->results[0]);
      StrAppend(&text_, "if (*", test, " == 0) break;\n");
    }
    cost += Region(instruction, 0, operands);
    // Copy the results aside first, since one may be another's old value.
    Pointers next;
    for (const Tensor& result : body.results) {
      next.push_back(IsSmall(result) ? CopyOf(result, Read(result))
                                     : Read(result));
    }
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i] != operands[i]) Assign(body.results[i], operands[i], next[i]);
    }
    text_ += "}\n";
    const int64_t iterations =
        count.value_or(static_cast<int64_t>(kUncountedLoopCost / cost) + 1);
    text_.insert(start, StrCat("for (s64 iteration = 0; iteration < ",
                               iterations, "; ++iteration) {\n"));
    return iterations * cost;
  }

  double Branch(const Instruction& instruction, const Pointers& inputs,
                const Pointers& outputs) {
    const bool is_pred = instruction.inputs[0].type() == ElementType::kPred;
    StrAppend(&text_, "switch (int(*", inputs[0], is_pred ? " == 0" : "",
              ")) {\n");
    double cost = 0;
    for (size_t i = 0; i < instruction.regions.size(); ++i) {
      text_ += i + 1 < instruction.regions.size() ? StrCat("case ", i, ": {\n")
                                                  : "default: {\n";
      cost = std::max(cost, Region(instruction, i, inputs));
      for (size_t j = 0;
           const Tensor& result : instruction.node->regions[i]->results) {
        Assign(result, outputs[j++], Read(result));
      }
      text_ += "break;\n}\n";
    }
    text_ += "}\n";
    return cost;
  }

  double Region(const Instruction& owner, size_t which,
                const Pointers& operands) {
    const Graph& graph = *owner.node->regions[which];
    for (const Tensor& parameter : graph.parameters) {
      const size_t i = parameter.node->As<ParameterOp>().operand;
      places_[parameter] = {operands[i], which == 0 &&
                                             i < owner.updated_count() &&
                                             !IsSmall(parameter)};
    }
    double cost = 0;
    for (const Instruction& instruction : owner.regions[which]) {
      Pointers operands;
      for (const Tensor& input : instruction.inputs)
        operands.push_back(Read(input));
      Pointers outputs;
      for (size_t i = 0; i < instruction.outputs.size(); ++i) {
        Place place;
        if (instruction.action == Action::kAlias) {
          place = {StrCat("(", operands[i], " + ",
                          ContiguousStart(*instruction.node).value_or(0), ")")};
        } else if (i >= instruction.updated_count()) {
          place = {NewArray(instruction.outputs[i])};
        } else if (const Tensor target = instruction.inputs[i];
                   places_[target].is_state &&
                   IsLastUse(target, instruction, owner.regions[which],
                             graph)) {
          place = places_[target];
        } else {
          place = {operands[i] = CopyOf(target, operands[i])};
        }
        outputs.push_back(place.pointer);
        places_[instruction.outputs[i]] = std::move(place);
      }
      if (instruction.action == Action::kKernel)
        Kernel(instruction, operands, outputs);
      cost += instruction.node->Is<WhileOp>() ? Loop(instruction, operands)
              : instruction.node->Is<CaseOp>()
                  ? Branch(instruction, operands, outputs)
                  : instruction.cost_in_registers;
    }
    return cost;
  }

  void Kernel(const Instruction& instruction, const Pointers& inputs,
              const Pointers& outputs) {
    const Body body = WriteBody(instruction);
    StrAppend(&text_, "{\n", body.IndexTypes());
    for (size_t i = instruction.updated_count(); i < inputs.size(); ++i) {
      StrAppend(&text_, "const auto* in", i - instruction.updated_count(),
                " = ", inputs[i], ";\n");
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      StrAppend(&text_, "auto* out", i, " = ", outputs[i], ";\n");
    }
    text_ += for_gpu_
                 ? OneThreadSchedule(body)
                 : "const s64 begin = 0, end = 1;\n" + HostSchedule(body, 1);
    text_ += "}\n";
  }

  // Returns a pointer to `x`. A constant is written into a new local array.
  std::string Read(Tensor x) {
    if (!x.node->Is<ConstantOp>()) return places_.at(x).pointer;
    std::string array = NewArray(x);
    if (!fits_) return array;
    if (x.is_splat()) {
      StrAppendFormat(&text_, "for (auto& x : %s) x = %s;\n", array,
                      LiteralOf(x));
      return array;
    }
    const size_t width = HostByteWidth(x.type());
    for (int64_t i = 0; i < x.size(); ++i) {
      Node element = {.op = ConstantOp{x.bytes().substr(i * width, width)},
                      .shapes = {Shape(x.type(), {})}};
      StrAppendFormat(&text_, "%s[%d] = %s;\n", array, i,
                      LiteralOf({&element}));
    }
    return array;
  }

  std::string NewArray(Tensor x) {
    const size_t bytes = x.shape().host_byte_size();
    local_bytes_ += bytes;
    fits_ &= IsSmall(x) && local_bytes_ <= kMostLocalBytes;
    std::string name = StrCat("local", locals_++);
    // A scalar becomes a register, and needs no stack.
    if (for_gpu_ && x.size() > 1) {
      if (stack_bytes_ + bytes > kMostStackBytes) {
        text_ += "__shared__ ";
      } else {
        stack_bytes_ += bytes;
      }
    }
    StrAppendFormat(&text_, "%s %s[%d];\n", StoredTypeName(x.type()), name,
                    x.size());
    return name;
  }

  std::string CopyOf(Tensor x, std::string_view from) {
    std::string array = NewArray(x);
    Assign(x, array, from);
    return array;
  }

  void Assign(Tensor x, std::string_view to, std::string_view from) {
    fits_ &= IsSmall(x);
    StrAppendFormat(&text_, "for (int i = 0; i < %d; ++i) %s[i] = %s[i];\n",
                    x.size(), to, from);
  }

  const bool for_gpu_;
  std::string text_;
  absl::flat_hash_map<Tensor, Place> places_;
  int locals_ = 0;
  size_t local_bytes_ = 0;
  size_t stack_bytes_ = 0;
  bool fits_ = true;
};

}  // namespace

std::optional<double> SmallLoopCost(const Instruction& instruction) {
  size_t count = 0;
  if (!instruction.node->Is<WhileOp>() ||
      instruction.inputs.size() > kMostOperands || !Suits(instruction, count)) {
    return std::nullopt;
  }
  return LoopWriter(/*for_gpu=*/false).Write(instruction);
}

SmallLoop WriteSmallLoop(const Instruction& loop) {
  LoopWriter host(/*for_gpu=*/false);
  LoopWriter gpu(/*for_gpu=*/true);
  host.Write(loop);
  gpu.Write(loop);
  return {host.text(), gpu.text()};
}

}  // namespace sluice::compiler
