// A launch of a carried kernel, made ready to run on the host.

#ifndef SLUICE_KERNELS_CODE_HOST_LAUNCH_H_
#define SLUICE_KERNELS_CODE_HOST_LAUNCH_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/kernels/code/block_abi.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/kernels/code/shared_library.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::code {

// What a host form exports. docs/kernels.md describes the parameters.
using HostFunction = void (*)(void* const* arguments, const int64_t* sizes,
                              int64_t begin, int64_t end);

inline bool HasHostForm(const KernelCode& code) {
  return !code.cpp_source.empty() || !code.library.empty();
}

// Thread-safe.
class HostLaunch {
 public:
  // The module has that form. It is compiled and loaded once, for all the
  // launches that are alive.
  static absl::StatusOr<HostLaunch> FromHostForm(
      const internal::LaunchConfig& config, const DiskCache& cache);
  static absl::StatusOr<HostLaunch> FromCudaSource(
      const internal::LaunchConfig& config, const DiskCache& cache);

  // Runs the blocks from `begin` up to `end`. An argument is the address of a
  // slice or of a scalar.
  absl::Status Run(void* const* arguments, int64_t begin, int64_t end) const;

 private:
  HostLaunch(const internal::LaunchConfig& config,
             std::shared_ptr<const SharedLibrary> library);

  std::shared_ptr<const SharedLibrary> library_;
  std::string name_;
  std::array<int64_t, 7> sizes_;
  HostFunction function_ = nullptr;              // Either this,
  const sluice_cuda::Kernel* kernel_ = nullptr;  // or this.
};

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_CODE_HOST_LAUNCH_H_
