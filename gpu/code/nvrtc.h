// NVIDIA's run-time compiler, loaded on first use. Thread-safe.

#ifndef SLUICE_GPU_CODE_NVRTC_H_
#define SLUICE_GPU_CODE_NVRTC_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/kernels/code/included_files.h"

namespace sluice::gpu {

struct CodeTarget {
  int capability = 0;  // Such as 90.
  bool ptx = false;    // Asks for PTX, with the source's lines marked in it.
};

// A cubin, unless the target asks for PTX or is newer than the compiler. An
// error in the source is INVALID_ARGUMENT, with the log.
// No multiply is fused with an add, unless the source calls `fma`.
absl::StatusOr<std::string> CompileWithNvrtc(const std::string& source,
                                             CodeTarget target,
                                             const code::DiskCache& cache);

// Every file that NVRTC could read for this source, if that can be told.
std::optional<code::IncludedFiles> NvrtcIncludes(const std::string& source);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_CODE_NVRTC_H_
