// The algorithms behind LaunchArrayOp. Each takes long to compile, so has a
// file of its own.

#ifndef SLUICE_GPU_LIBRARY_CUB_ALGORITHMS_CUH_
#define SLUICE_GPU_LIBRARY_CUB_ALGORITHMS_CUH_

#include <cstddef>

#include "sluice/runtime/ops/array_op_config.h"

#define SLUICE_RETURN_IF_CUDA_ERROR(...)                               \
  do {                                                                 \
    if (const cudaError_t error = (__VA_ARGS__); error != cudaSuccess) \
      return error;                                                    \
  } while (false)

namespace sluice::gpu {

struct ArrayCall {
  const internal::ArrayOpConfig& config;
  const internal::ArrayOperands& operands;
  size_t& scratch_bytes;
  cudaStream_t stream;
};

cudaError_t Sort(const ArrayCall& call);
cudaError_t Reduce(const ArrayCall& call);
cudaError_t Scan(const ArrayCall& call);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_LIBRARY_CUB_ALGORITHMS_CUH_
