// Where a prepared kernel is enqueued: on a stream, or into a graph.

#ifndef SLUICE_GPU_KERNEL_TARGET_H_
#define SLUICE_GPU_KERNEL_TARGET_H_

#include <cuda.h>

#include "absl/status/status.h"
#include "sluice/runtime/backend/stream.h"

namespace sluice::gpu {

// Every Stream of the CUDA backend is one of these.
class KernelTarget : public internal::Stream {
 public:
  using Stream::Stream;

  // The arguments are copied before the call returns.
  virtual absl::Status Launch(const CUDA_KERNEL_NODE_PARAMS& launch) = 0;
};

inline CUdeviceptr AsDevicePointer(const void* data) {
  return reinterpret_cast<CUdeviceptr>(data);
}

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_KERNEL_TARGET_H_
