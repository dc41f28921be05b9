#include "sluice/kernels/builtin/elementwise.h"
#include "sluice/kernels/simple_kernel.h"

#define SLUICE_DEFINE(name, type, inputs, scalars, cost, body) \
  SLUICE_GPU_KERNEL(sluice_##name##_##type, sluice::kernels::body)
SLUICE_ELEMENTWISE_KERNELS(SLUICE_DEFINE)
