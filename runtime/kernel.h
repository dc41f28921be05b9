// A kernel: a function of an index, with a GPU form and a host form.
//
// kernels/simple_kernel.h makes both forms from one body.

#ifndef SLUICE_RUNTIME_KERNEL_H_
#define SLUICE_RUNTIME_KERNEL_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/kernel_args.h"
#include "sluice/runtime/shape.h"

namespace sluice {

using Scalar = std::variant<int64_t, double>;

// How a program calls a kernel. The shapes are static and row-major.
struct KernelCall {
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;
  std::vector<Scalar> scalars;

  // INVALID_ARGUMENT, showing both sides, unless these are the call's shapes
  // and it has `scalar_count` scalars.
  absl::Status Expect(absl::Span<const Shape> expected_inputs,
                      absl::Span<const Shape> expected_outputs,
                      int scalar_count = 0) const;

  // Scalar `index`, which exists, as a real number.
  double real(int index) const;
};

// A kernel fitted to one call. It must write all of its outputs, and read only
// its inputs; to update an operand, a program passes it as both.
struct Kernel {
  // Either form may be absent. Loading on a backend that needs it then fails.
  HostKernel host = nullptr;
  // A fatbin or cubin that stays in memory while any client does, and the name
  // of its function, which takes one KernelArgs and strides over the indices.
  const void* gpu_image = nullptr;
  std::string gpu_function;

  // These become the fields of KernelArgs.
  int64_t count = 0;
  std::array<int64_t, KernelArgs::kMaxIntegers> integers{};
  std::array<double, KernelArgs::kMaxReals> reals{};

  // Whether an output may be the very same slice as an input.
  bool allows_in_place = false;

  // Roughly how many arithmetic operations one index takes. The CPU backend
  // spreads a costly kernel over threads, and runs a cheap one on the calling
  // thread. With 0, for unknown, it uses one thread that is not the caller's.
  double cost_per_index = 0;
};

// Checks a call, and fits the kernel to it. Called when a program is loaded.
// Whatever it accepts, the kernel must stay inside its operands.
using KernelFactory = std::function<absl::StatusOr<Kernel>(const KernelCall&)>;

namespace internal {

// The arguments of a launch of `kernel`, but for the operands.
KernelArgs ArgsOf(const Kernel& kernel);

}  // namespace internal
}  // namespace sluice

#endif  // SLUICE_RUNTIME_KERNEL_H_
