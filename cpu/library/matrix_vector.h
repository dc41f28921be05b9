// The product of a vector and a matrix that is too large for the cache.
//
// Memory sets its speed, and memory is fastest when each thread reads one long
// stretch of it. The BLAS hops between neighbouring rows, and threads that
// share the result would each read a part of every row. Here they take whole
// rows.

#ifndef SLUICE_CPU_LIBRARY_MATRIX_VECTOR_H_
#define SLUICE_CPU_LIBRARY_MATRIX_VECTOR_H_

#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::cpu {

// Whether the product is of that kind, in f32 or f64, and has sides that suit.
bool StreamsMatrix(const internal::GemmConfig& config);

// Does such a product. The result does not depend on the number of threads.
void StreamMatrix(const internal::GemmConfig& config,
                  const internal::GemmOperands& operands,
                  internal::ThreadPool* pool);

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_LIBRARY_MATRIX_VECTOR_H_
