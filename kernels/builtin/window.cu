#include "sluice/kernels/builtin/window.h"
#include "sluice/kernels/simple_kernel.h"

#define SLUICE_DEFINE(bits)                                             \
  SLUICE_GPU_KERNEL(sluice_read_window_##bits,                          \
                    sluice::kernels::WindowBody<uint##bits##_t, false>) \
  SLUICE_GPU_KERNEL(sluice_write_window_##bits,                         \
                    sluice::kernels::WindowBody<uint##bits##_t, true>)
SLUICE_DEFINE(8)
SLUICE_DEFINE(16)
SLUICE_DEFINE(32)
SLUICE_DEFINE(64)
