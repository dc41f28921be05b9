// The bodies of the built-in kernels.

#ifndef SLUICE_KERNELS_BUILTIN_ELEMENTWISE_H_
#define SLUICE_KERNELS_BUILTIN_ELEMENTWISE_H_

#include <cstdint>

#include "sluice/kernels/math.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::kernels {

// Integers are computed as unsigned, so that they wrap around.
#define SLUICE_BINARY_BODY(Name, op)                                          \
  template <typename T>                                                       \
  struct Name {                                                               \
    SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) { \
      args.operand<T>(2)[i] = args.operand<T>(0)[i] op args.operand<T>(1)[i]; \
    }                                                                         \
  }
SLUICE_BINARY_BODY(AddBody, +);
SLUICE_BINARY_BODY(SubtractBody, -);
SLUICE_BINARY_BODY(MultiplyBody, *);
#undef SLUICE_BINARY_BODY

template <typename T>
struct ScaleBody {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    args.operand<T>(1)[i] =
        args.operand<T>(0)[i] * static_cast<T>(args.reals[0]);
  }
};

struct ExpBody {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    args.operand<float>(1)[i] = Exp(args.operand<float>(0)[i]);
  }
};

struct TanhBody {
  SLUICE_KERNEL_INLINE static void Run(const KernelArgs& args, int64_t i) {
    args.operand<float>(1)[i] = Tanh(args.operand<float>(0)[i]);
  }
};

}  // namespace sluice::kernels

// X(name, element type, inputs, scalars, cost per element, body)
#define SLUICE_ELEMENTWISE_KERNELS(X)               \
  X(add, F32, 2, 0, 1, AddBody<float>)              \
  X(add, F64, 2, 0, 2, AddBody<double>)             \
  X(add, S32, 2, 0, 1, AddBody<uint32_t>)           \
  X(subtract, F32, 2, 0, 1, SubtractBody<float>)    \
  X(subtract, F64, 2, 0, 2, SubtractBody<double>)   \
  X(subtract, S32, 2, 0, 1, SubtractBody<uint32_t>) \
  X(multiply, F32, 2, 0, 1, MultiplyBody<float>)    \
  X(multiply, F64, 2, 0, 2, MultiplyBody<double>)   \
  X(multiply, S32, 2, 0, 1, MultiplyBody<uint32_t>) \
  X(scale, F32, 1, 1, 1, ScaleBody<float>)          \
  X(scale, F64, 1, 1, 2, ScaleBody<double>)         \
  X(exp, F32, 1, 0, 4, ExpBody)                     \
  X(tanh, F32, 1, 0, 4, TanhBody)

#endif  // SLUICE_KERNELS_BUILTIN_ELEMENTWISE_H_
