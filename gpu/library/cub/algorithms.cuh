// The algorithms behind LaunchArrayOp and LaunchRoutine. CUB's take long to
// compile, so each has a file of its own.

#ifndef SLUICE_GPU_LIBRARY_CUB_ALGORITHMS_CUH_
#define SLUICE_GPU_LIBRARY_CUB_ALGORITHMS_CUH_

#include <cstddef>

#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/ops/routine_config.h"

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

// A launch that fails may leave its error for cudaGetLastError.
cudaError_t Enqueue(const internal::TopKConfig& config, void* const* operands,
                    cudaStream_t stream);
cudaError_t Enqueue(const internal::FftConfig& config, void* const* operands,
                    cudaStream_t stream);
cudaError_t Enqueue(const internal::TriangularSolveConfig& config,
                    void* const* operands, cudaStream_t stream);
cudaError_t Enqueue(const internal::CholeskyConfig& config,
                    void* const* operands, cudaStream_t stream);
cudaError_t Enqueue(const internal::IntegerProductConfig& config,
                    void* const* operands, cudaStream_t stream);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_LIBRARY_CUB_ALGORITHMS_CUH_
