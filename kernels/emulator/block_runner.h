// Runs blocks of a CUDA kernel on the calling thread.
//
// A block starts as a plain loop over its threads. Only when one of them first
// waits for others do the rest get fibers, so nothing has to know beforehand
// whether a kernel synchronises, and one that does not pays nothing.

#ifndef SLUICE_KERNELS_EMULATOR_BLOCK_RUNNER_H_
#define SLUICE_KERNELS_EMULATOR_BLOCK_RUNNER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "sluice/kernels/emulator/block_abi.h"

namespace sluice::code {

// The last four parameters are those of a host form. Allocates only the first
// time that a host thread runs a block of this size.
absl::Status RunBlocks(const sluice_cuda::Kernel& kernel,
                       void* const* arguments, const int64_t* sizes,
                       int64_t begin, int64_t end);

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_BLOCK_RUNNER_H_
