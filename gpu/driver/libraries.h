// The operations that NVIDIA's libraries provide.
//
// Those libraries ask the driver for private tables, so they cannot run on a
// simulated one. They sit behind this interface, and the simulator makes each
// operation a single step of its stream, however many kernels it launches.

#ifndef SLUICE_GPU_DRIVER_LIBRARIES_H_
#define SLUICE_GPU_DRIVER_LIBRARIES_H_

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/ops/gemm_config.h"
#include "sluice/runtime/ops/routine_config.h"

namespace sluice::gpu {

// An operation prepared for one stream. Thread-safe.
class LibraryOperation {
 public:
  virtual ~LibraryOperation() = default;

  // `stream` is that stream, and its context is current. The operands are
  // device memory, in the order of GemmOperands, ArrayOperands or
  // RoutineConfig.
  virtual absl::Status Enqueue(CUstream stream,
                               absl::Span<void* const> operands) const = 0;
};

// Serves one device, whose context is current in every call, the destructor
// included. Thread-safe. It outlives its operations.
class Libraries {
 public:
  virtual ~Libraries() = default;

  // Many of cuBLASLt's kernels put the batch in the grid's third dimension.
  static constexpr int64_t kMaxBatch = 65535;

  // The batch is at most kMaxBatch. `alignment` is a power of two that divides
  // the address of every operand.
  virtual absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareGemm(
      const internal::GemmConfig& config, int alignment, CUstream stream) = 0;
  virtual absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareArrayOp(
      const internal::ArrayOpConfig& config, CUstream stream) = 0;
  virtual absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareRoutine(
      const internal::RoutineConfig& config, CUstream stream) = 0;
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_DRIVER_LIBRARIES_H_
