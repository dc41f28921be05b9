#include "sluice/gpu/sim/launch_model.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/kernels/code/disk_cache.h"
#include "sluice/kernels/code/host_launch.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::sim {
namespace {

using code::HostLaunch;
using internal::LaunchConfig;
using internal::LaunchParameter;
using internal::MemoryAccess;

class KernelModel final : public gpu::LaunchModel {
 public:
  KernelModel(HostKernel body, absl::Span<const MemoryAccess> accesses)
      : body_(body), accesses_(accesses.begin(), accesses.end()) {}

  bool Bind(void** parameters, BoundKernel& kernel) const override {
    if (parameters == nullptr || parameters[0] == nullptr) return false;
    const auto& args = *static_cast<const KernelArgs*>(parameters[0]);
    kernel.operands.assign(std::begin(args.operands), std::end(args.operands));
    kernel.accesses = accesses_;
    if (body_ == nullptr) return true;
    kernel.body = [body = body_, args] {
      return internal::CatchExceptions("the kernel", [&] {
        body(args, 0, args.count);
        return absl::OkStatus();
      });
    };
    return true;
  }

 private:
  const HostKernel body_;
  const std::vector<MemoryAccess> accesses_;
};

class CarriedModel final : public gpu::LaunchModel {
 public:
  CarriedModel(const LaunchConfig& config, std::optional<HostLaunch> launch)
      : parameters_(config.parameters),
        blocks_(config.block_count()),
        launch_(std::move(launch)) {}

  bool Bind(void** parameters, BoundKernel& kernel) const override {
    if (parameters == nullptr && !parameters_.empty()) return false;
    const auto scalars =
        std::make_shared<std::vector<uint64_t>>(parameters_.size());
    std::vector<void*> arguments;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const LaunchParameter& parameter = parameters_[i];
      if (!parameter.is_slice()) {
        arguments.push_back(
            std::memcpy(&(*scalars)[i], parameters[i], parameter.size));
        continue;
      }
      void* const data = *static_cast<void**>(parameters[i]);
      arguments.push_back(data);
      kernel.operands.push_back(data);
      // An update races as a write does, and may start from unwritten bytes.
      kernel.accesses.push_back(
          {data, parameter.size,
           parameter.kind != LaunchParameter::Kind::kInput});
    }
    if (!launch_) return true;
    kernel.body = [launch = *launch_, blocks = blocks_, arguments, scalars] {
      return launch.Run(arguments.data(), 0, blocks);
    };
    return true;
  }

 private:
  const std::vector<LaunchParameter> parameters_;
  const int64_t blocks_;
  const std::optional<HostLaunch> launch_;
};

}  // namespace

std::shared_ptr<const gpu::LaunchModel> ModelKernel(
    HostKernel body, absl::Span<const MemoryAccess> accesses) {
  return std::make_shared<KernelModel>(body, accesses);
}

absl::StatusOr<std::shared_ptr<const gpu::LaunchModel>> ModelCarriedKernel(
    const LaunchConfig& config, const std::string& cache_folder) {
  const KernelCode& forms = config.module->code;
  const code::DiskCache cache(cache_folder);
  const bool has_host_form = code::HasHostForm(forms);
  std::optional<HostLaunch> launch;
  if (!forms.cuda_source.empty()) {
    const auto source = HostLaunch::FromCudaSource(config, cache);
    if (!has_host_form || !absl::IsUnimplemented(source.status())) {
      SLUICE_ASSIGN_OR_RETURN(launch, source);
    }
  }
  if (!launch && has_host_form) {
    SLUICE_ASSIGN_OR_RETURN(launch, HostLaunch::FromHostForm(config, cache));
  }
  return std::make_shared<CarriedModel>(config, std::move(launch));
}

}  // namespace sluice::sim
