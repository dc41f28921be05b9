// Kernels that a program carries, on a GPU.

#include <cuda.h>

#include <array>
#include <memory>
#include <utility>

#include "sluice/gpu/code/device_image.h"
#include "sluice/gpu/gpu_device.h"
#include "sluice/gpu/gpu_stream.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::gpu {
namespace {

using internal::LaunchConfig;
using internal::StreamOperation;

class LaunchOperation final : public StreamOperation {
 public:
  LaunchOperation(Annotations* annotations, LaunchConfig config,
                  CarriedModules::Use use,
                  std::shared_ptr<const DeviceImage> image,
                  std::shared_ptr<const LaunchModel> model)
      : annotations_(annotations),
        config_(std::move(config)),
        use_(std::move(use)),
        image_(std::move(image)),
        model_(std::move(model)) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    std::array<const void*, LaunchConfig::kMaxParameters> values;
    const void** value = values.data();
    void* const* operand = operands.data();
    for (const internal::LaunchParameter& parameter : config_.parameters) {
      *value++ = parameter.is_slice() ? static_cast<const void*>(operand++)
                                      : &parameter.bits;
    }
    if (annotations_ != nullptr) annotations_->DescribeCarriedLaunch(model_);
    const auto narrow = [](int64_t n) { return static_cast<unsigned>(n); };
    const auto& [grid_x, grid_y, grid_z] = config_.grid;
    const auto& [block_x, block_y, block_z] = config_.block;
    return static_cast<KernelTarget&>(stream).Launch(
        {.func = use_.function,
         .gridDimX = narrow(grid_x),
         .gridDimY = narrow(grid_y),
         .gridDimZ = narrow(grid_z),
         .blockDimX = narrow(block_x),
         .blockDimY = narrow(block_y),
         .blockDimZ = narrow(block_z),
         .sharedMemBytes = narrow(config_.shared_bytes),
         .kernelParams = config_.parameters.empty()
                             ? nullptr
                             : const_cast<void**>(values.data())});
  }

 private:
  Annotations* const annotations_;
  const LaunchConfig config_;
  const CarriedModules::Use use_;
  const std::shared_ptr<const DeviceImage> image_;  // For later launches.
  const std::shared_ptr<const LaunchModel> model_;
};

absl::StatusOr<std::unique_ptr<StreamOperation>> LoadLaunch(
    GpuDevice& device, const LaunchConfig& config) {
  const KernelCode& forms = config.module->code;
  if (forms.cubin.empty() && forms.ptx.empty() && forms.cuda_source.empty()) {
    return internal::InvalidArgument("the module has no GPU form, which ",
                                     device.name(), " needs");
  }
  const code::DiskCache cache(device.backend().options().kernel_cache_dir);
  const Driver& driver = device.context().driver();
  SLUICE_ASSIGN_OR_RETURN(
      auto image,
      ImageOf(*config.module, {device.capability(), driver.needs_ptx}, cache));
  SLUICE_ASSIGN_OR_RETURN(CarriedModules::Use use,
                          device.carried_modules().Load(*image, config));
  std::shared_ptr<const LaunchModel> model;
  Annotations* const annotations = driver.annotations;
  if (annotations != nullptr) {
    SLUICE_ASSIGN_OR_RETURN(
        model, annotations->ModelLaunch(use.function, config, cache.folder()));
  }
  return std::make_unique<LaunchOperation>(annotations, config, std::move(use),
                                           std::move(image), std::move(model));
}

}  // namespace

absl::StatusOr<std::unique_ptr<StreamOperation>> GpuStream::PrepareLaunch(
    const LaunchConfig& config) {
  return gpu_device().Prepare(
      [this, config] { return LoadLaunch(gpu_device(), config); });
}

}  // namespace sluice::gpu
