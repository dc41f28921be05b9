// Functions for kernel bodies. On the host they have no branches or library
// calls, so loops over them vectorise. Each is within 3 units in the last
// place.

#ifndef SLUICE_KERNELS_MATH_H_
#define SLUICE_KERNELS_MATH_H_

#include <cmath>

#include "sluice/runtime/kernel_args.h"

#ifndef __CUDACC__
#include "sluice/runtime/numerics/exponentials.h"
#endif

namespace sluice {

#ifdef __CUDACC__

SLUICE_KERNEL_INLINE float Exp(float x) { return expf(x); }
SLUICE_KERNEL_INLINE float Tanh(float x) { return tanhf(x); }

#else

SLUICE_KERNEL_INLINE float Exp(float x) { return internal::numerics::Exp(x); }
SLUICE_KERNEL_INLINE float Tanh(float x) { return internal::numerics::Tanh(x); }

#endif  // __CUDACC__

}  // namespace sluice

#endif  // SLUICE_KERNELS_MATH_H_
