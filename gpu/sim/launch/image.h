// A module's code as loaded on one device: PTX, a fatbin or a cubin.

#ifndef SLUICE_GPU_SIM_LAUNCH_IMAGE_H_
#define SLUICE_GPU_SIM_LAUNCH_IMAGE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/gpu/sim/launch/cubin.h"
#include "sluice/gpu/sim/launch/parsed_ptx.h"
#include "sluice/gpu/sim/ptx/engine.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {

// One kernel of an image. It keeps what it needs of the image alive.
struct DeviceKernel {
  std::string name;
  std::optional<ptx::Signature> signature;  // If the image can be read.

  // These are null if the image has no PTX.
  std::shared_ptr<const ptx::Kernel> code;
  std::shared_ptr<ptx::Variables> variables;
};

// Errors have the codes of ptx::Module's.
class Image {
 public:
  // Whether the bytes look like an image of any kind.
  static bool IsImage(const char* bytes);

  // Verifies all the PTX, as the driver does. A text that was loaded lately, by
  // any simulator, is not parsed again.
  static absl::StatusOr<Image> Load(const char* bytes, int capability);

  // For a large fatbin of Sluice's own, which stays in memory. It is parsed
  // once, and a kernel is verified only when it is asked for.
  static absl::StatusOr<Image> LoadLazily(const void* fatbin, int capability);

  // A fatbin with no PTX for the device has every name.
  absl::StatusOr<DeviceKernel> Find(std::string_view name) const;

  // The compute capability that a fatbin's PTX was made for; 0 if it has none.
  int ptx_capability() const { return parsed_.capability; }

 private:
  static absl::StatusOr<Image> WithVariables(ParsedPtx parsed);

  ParsedPtx parsed_;
  std::shared_ptr<ptx::Variables> variables_;
  std::optional<CubinKernels> cubin_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_IMAGE_H_
