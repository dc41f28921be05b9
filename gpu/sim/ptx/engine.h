// Runs PTX on the host, a warp at a time, and checks what it does.
//
// The engine knows nothing of streams or of the CUDA API. It takes a kernel,
// its arguments and a view of memory, and gives a fault, if there is one, and
// counts. The same launch with the same seed always does the same.

#ifndef SLUICE_GPU_SIM_PTX_ENGINE_H_
#define SLUICE_GPU_SIM_PTX_ENGINE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim::ptx {

struct Kernel;  // Ready to run. Its module owns it.

// One text of PTX. It holds nothing of any device, so all may share it.
// Thread-safe.
//
// Errors name their line. They are INVALID_ARGUMENT for text that is not valid
// PTX, FAILED_PRECONDITION for a .version or a .target that the device cannot
// run, and UNIMPLEMENTED for valid PTX that the engine cannot run.
class Module {
 public:
  // Reads the text for a device with a compute capability such as 90. What an
  // instruction means is not looked at until its kernel is asked for.
  static absl::StatusOr<std::shared_ptr<const Module>> Parse(std::string text,
                                                             int capability);
  ~Module();

  // Fails if any function is not valid, as the driver does at a load. One that
  // is only beyond the engine is left for FindKernel to refuse.
  absl::Status Verify() const;

  std::vector<std::string> kernel_names() const;

  // NOT_FOUND if there is no such entry.
  absl::StatusOr<const Kernel*> FindKernel(std::string_view name) const;

 private:
  friend class Variables;
  struct Parts;

  explicit Module(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

const Signature& SignatureOf(const Kernel& kernel);

// A module's .global and .const variables on one device. They start with their
// initial values, and keep what launches write.
class Variables {
 public:
  // RESOURCE_EXHAUSTED if the host has no room for them.
  static absl::StatusOr<std::shared_ptr<Variables>> Create(
      const Module& module);

  std::byte* data() const { return data_.get(); }

 private:
  explicit Variables(std::shared_ptr<std::byte> data)
      : data_(std::move(data)) {}

  const std::shared_ptr<std::byte> data_;
};

// Runs the launch to its end or its first fault, on the calling thread. The
// caller has checked its sizes against CUDA's limits and the signature, and
// `variables` are those of the kernel's module.
Outcome Run(const Kernel& kernel, Variables& variables, const Launch& launch);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_ENGINE_H_
