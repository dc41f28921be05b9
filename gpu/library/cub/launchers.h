// All that libsluice_cub.so exports.
//
// Each function enqueues on a stream whose context is current. None allocates
// or synchronises, so the stream may be capturing. The first call starts the
// library's own CUDA runtime.

#ifndef SLUICE_GPU_LIBRARY_CUB_LAUNCHERS_H_
#define SLUICE_GPU_LIBRARY_CUB_LAUNCHERS_H_

#include <cstddef>
#include <cstdint>

#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/ops/routine_config.h"

struct CUstream_st;

#pragma GCC visibility push(default)

namespace sluice::gpu {

struct LaunchResult {
  const char* error = nullptr;  // The name of a cudaError_t, unless it is 0.
  bool out_of_memory = false;
};

// With no scratch among the operands, this only sets `scratch_bytes` to what
// the current device needs. Otherwise that is the size of the scratch.
LaunchResult LaunchArrayOp(const internal::ArrayOpConfig& config,
                           const internal::ArrayOperands& operands,
                           size_t& scratch_bytes, CUstream_st* stream);

LaunchResult LaunchRoutine(const internal::RoutineConfig& config,
                           void* const* operands, CUstream_st* stream);

// c = beta * c + bias, for `count` reals in rows of `columns`. With beta 0, c
// is not read. `bias` may be null.
struct AddendLaunch {
  internal::NumberFormat format;
  int64_t count = 0;
  int64_t columns = 0;
  double beta = 0;
  void* c = nullptr;
  const void* bias = nullptr;
};
LaunchResult LaunchAddend(const AddendLaunch& launch, CUstream_st* stream);

}  // namespace sluice::gpu

#pragma GCC visibility pop

#endif  // SLUICE_GPU_LIBRARY_CUB_LAUNCHERS_H_
