#ifndef SLUICE_GPU_LIBRARY_CUBLAS_LT_PROBLEM_H_
#define SLUICE_GPU_LIBRARY_CUBLAS_LT_PROBLEM_H_

#include <cublasLt.h>

#include <cstdint>

#include "absl/status/status.h"
#include "sluice/gpu/library/cublas_lt_api.h"
#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::gpu {

// A product, described to cuBLASLt. Needs no GPU.
//
// The library is column-major, and a row-major matrix read that way is its
// transpose. So this is c' = op(b)' op(a)', with b as the first factor. The
// library's bias is a column of c', which is a row of c.
struct CublasLtProblem {
  // What NVIDIA recommends for Hopper, the most of any architecture.
  static constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;

  absl::Status Describe(const CublasLtApi& api,
                        const internal::GemmConfig& config, uint32_t alignment);
  absl::Status SetBias(const CublasLtApi& api, const void* bias);

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, c{};
  cublasLtMatmulPreferenceOpaque_t preference{};
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_LIBRARY_CUBLAS_LT_PROBLEM_H_
