// The planner's own form of a graph: values, and a sequence of steps over them.
//
// It says what is computed, and in which order, but not where a value lies
// between its uses. So it has no copies and no aliases. Values and steps are
// named by their positions in these lists.

#ifndef SLUICE_COMPILER_FIT_STEPS_H_
#define SLUICE_COMPILER_FIT_STEPS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "sluice/compiler/ir/computation.h"
#include "sluice/thunks/timing/machine.h"

namespace sluice::compiler {

struct OpenedLoop;

inline constexpr int kNone = -1;

// A value this small stays on the device, since moving it would free nothing.
inline constexpr double kTinyBytes = 256;

struct PlanValue {
  Tensor tensor;  // It gives the shape and the label.
  double bytes = 0;
  // If it is a parameter or a part of one: which, and from which element on.
  int parameter = kNone;
  int64_t offset = 0;
  bool is_constant = false;  // The program holds it, or fills it in.

  std::optional<bool> must_be_on_device;  // Of a whole parameter.

  bool is_tiny() const { return bytes <= kTinyBytes; }
};

// A step reads `tensor`, which is the elements of a value from `offset` on.
struct Use {
  int value;
  Tensor tensor;
  int64_t offset = 0;
  bool on_host = false;
};

struct Made {
  int value;
  Tensor tensor;
  bool on_host = false;
};

struct PlanStep {
  // A step has an instruction, or else kernels that it runs as one call on the
  // host. With neither, it copies its input on the device.
  const Instruction* instruction = nullptr;
  std::vector<PlanStep> kernels;
  std::vector<Use> inputs;
  std::vector<Made> outputs;

  bool runs_on_host = false;
  bool is_repeat = false;  // It computes again what an earlier step did.
  double seconds = 0;      // For which it keeps the device busy.
  double scratch_bytes = 0;

  // Of a loop with a plan of its own. It owns the instruction.
  std::shared_ptr<const OpenedLoop> opened;

  const Node* node() const {
    return instruction == nullptr ? nullptr : instruction->node;
  }
  bool has_effects() const { return node() && node()->has_effects(); }

  // Whether it turns its first inputs into its outputs.
  bool updates() const { return node() && node()->updated_count() > 0; }
};

struct PlanResult {
  std::vector<Use> pieces;
  int feeds = kNone;  // The parameter as which it comes back in the next run.
  int donor = kNone;  // The parameter whose memory it takes.
  std::optional<bool> must_be_on_device;
};

// Which parameters, and which results, lie on the device.
struct Homes {
  std::vector<bool> parameters;
  std::vector<bool> results;
};

struct Steps {
  std::vector<PlanValue> values;  // The parameters come first, in order.
  std::vector<PlanStep> steps;
  std::vector<PlanResult> results;
  int parameter_count = 0;

  Steps WithoutSteps() const { return {values, {}, results, parameter_count}; }

  int AddValueLike(int value);

  // For each value: the step that makes it or kNone, and those that read it.
  std::vector<int> FindMakers() const;
  std::vector<std::vector<int>> FindReaders() const;

  // For each value: a result of which it is a piece, or kNone.
  std::vector<int> FindResults() const;

  // For each piece of each result: the steps that read what it overwrites.
  std::vector<std::vector<std::vector<int>>> FindReadersOfDonors() const;
};

// The computation has been through all passes, and has the pieces of the
// results as its results. The steps point into it.
Steps ListSteps(const Computation& computation,
                const std::vector<int>& result_of_piece,
                const Machine& machine);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_FIT_STEPS_H_
