// The part of compiling CUDA source for the host that macros cannot do.
//
// It works on preprocessed text, so that it sees kernels that macros define. It
// gives `__shared__` variables to the host thread that runs the block, and
// lists the `extern "C"` kernels as block_abi.h describes. Lines keep their
// numbers.

#ifndef SLUICE_KERNELS_EMULATOR_CUDA_REWRITE_H_
#define SLUICE_KERNELS_EMULATOR_CUDA_REWRITE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace sluice::code {

absl::StatusOr<std::string> RewriteForHost(std::string_view preprocessed);

// UNIMPLEMENTED, for source that uses `name`, which the host cannot supply.
absl::Status Lacks(std::string_view name, std::string_view details = "");

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_CUDA_REWRITE_H_
