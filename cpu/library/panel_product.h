// Products of f32 matrices of moderate size, on a processor with AVX-512.
//
// The BLAS copies both factors before it multiplies, and each thread that
// shares a product copies one of them again. At these sizes that is a sixth of
// the time. Here only a narrow panel of `b` is copied, and `a` is read where it
// lies. So small pieces of work cost nothing extra, and threads that run at
// different speeds still finish together.

#ifndef SLUICE_CPU_LIBRARY_PANEL_PRODUCT_H_
#define SLUICE_CPU_LIBRARY_PANEL_PRODUCT_H_

#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::cpu {

// Does the product and returns true, if it and the processor are of that kind.
// The result does not depend on the number of threads.
bool MultiplyByPanels(const internal::GemmConfig& config,
                      const internal::GemmOperands& operands,
                      internal::ThreadPool* pool);

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_LIBRARY_PANEL_PRODUCT_H_
