#ifndef SLUICE_KERNELS_EMULATOR_CUDA_FOR_HOST_H_
#define SLUICE_KERNELS_EMULATOR_CUDA_FOR_HOST_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/kernels/code/host_compiler.h"

namespace sluice::code {

// The text of block_abi.h and of prelude/.
extern const std::string_view kCudaPrelude;

absl::StatusOr<Preprocessed> PreprocessCuda(const HostCompiler& compiler,
                                            std::string_view source);

// Compiles CUDA source into a shared library that follows block_abi.h.
absl::StatusOr<std::string> CompileCudaForHost(std::string_view source,
                                               const DiskCache& cache);

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_CUDA_FOR_HOST_H_
