// Sees through the instructions that only give an array another name.

#ifndef SLUICE_COMPILER_PASSES_ALIASES_H_
#define SLUICE_COMPILER_PASSES_ALIASES_H_

#include <cstddef>

#include "absl/container/flat_hash_map.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

class Aliases {
 public:
  explicit Aliases(const Instructions& instructions) {
    for (const Instruction& instruction : instructions) {
      if (instruction.action != Action::kAlias) continue;
      for (size_t i = 0; i < instruction.outputs.size(); ++i) {
        const Tensor array = ArrayOf(instruction.inputs[i]);
        arrays_[instruction.outputs[i]] = array;
      }
    }
  }

  // The array of which `x` is a part or another name, or else `x` itself.
  Tensor ArrayOf(Tensor x) const {
    const auto found = arrays_.find(x);
    return found == arrays_.end() ? x : found->second;
  }

 private:
  absl::flat_hash_map<Tensor, Tensor> arrays_;
};

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_ALIASES_H_
