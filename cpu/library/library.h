// Matrix products, sorts, reductions and scans on host memory.
//
// Each call returns when its work is done, and allocates nothing. Large work is
// spread over `pool`, unless that is null. The result of a sort, a reduction or
// a scan does not depend on the number of threads.

#ifndef SLUICE_CPU_LIBRARY_LIBRARY_H_
#define SLUICE_CPU_LIBRARY_LIBRARY_H_

#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::internal {
class ThreadPool;
}  // namespace sluice::internal

namespace sluice::cpu {

void Gemm(const internal::GemmConfig& config,
          const internal::GemmOperands& operands, internal::ThreadPool* pool);

void Sort(const internal::ArrayOpConfig& config,
          const internal::ArrayOperands& operands, internal::ThreadPool* pool);
void ReduceOrScan(const internal::ArrayOpConfig& config,
                  const internal::ArrayOperands& operands,
                  internal::ThreadPool* pool);

inline void ArrayOp(const internal::ArrayOpConfig& config,
                    const internal::ArrayOperands& operands,
                    internal::ThreadPool* pool) {
  const bool sorts = config.kind == internal::ArrayOpConfig::Kind::kSort;
  (sorts ? Sort : ReduceOrScan)(config, operands, pool);
}

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_LIBRARY_LIBRARY_H_
