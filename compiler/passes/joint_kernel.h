// Works out whether two kernels can be one, and what that one is.

#ifndef SLUICE_COMPILER_PASSES_JOINT_KERNEL_H_
#define SLUICE_COMPILER_PASSES_JOINT_KERNEL_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "sluice/compiler/ir/instruction.h"

namespace sluice::compiler {

// `second` may read the outputs of `first`. Those for which `is_needed_later`
// is false are no longer stored. Neither kernel may update an array.
std::optional<Instruction> JointKernel(
    const Instruction& first, const Instruction& second,
    absl::FunctionRef<bool(Tensor)> is_needed_later);

}  // namespace sluice::compiler

#endif  // SLUICE_COMPILER_PASSES_JOINT_KERNEL_H_
