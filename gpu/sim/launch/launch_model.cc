#include "sluice/gpu/sim/launch/launch_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sluice/kernels/code/disk_cache.h"
#include "sluice/kernels/launch/host_launch.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/element_type.h"
#include "sluice/runtime/ops/launch_config.h"

namespace sluice::sim {
namespace {

using code::HostLaunch;
using internal::LaunchConfig;
using internal::LaunchParameter;
using internal::MemoryAccess;

class KernelModel final : public gpu::LaunchModel {
 public:
  KernelModel(HostKernel host_form, std::vector<Operand> operands)
      : host_form_(host_form), operands_(std::move(operands)) {}

  bool Bind(const DeviceKernel& kernel, void** parameters,
            BoundKernel& bound) const override {
    if (parameters == nullptr || parameters[0] == nullptr) return false;
    bound.operands = operands_;
    if (kernel.code != nullptr && kernel.signature) {
      if (kernel.signature->parameters.size() > 1 ||
          kernel.signature->parameter_bytes > sizeof(KernelArgs)) {
        return false;
      }
      bound.parameters = PackParameters(*kernel.signature, parameters);
      return true;
    }
    if (host_form_ == nullptr) return true;
    const auto& args = *static_cast<const KernelArgs*>(parameters[0]);
    bound.pointers.assign(std::begin(args.operands), std::end(args.operands));
    bound.host_form = [body = host_form_, args] {
      return internal::CatchExceptions("the kernel", [&] {
        body(args, 0, args.count);
        return absl::OkStatus();
      });
    };
    return true;
  }

 private:
  const HostKernel host_form_;
  const std::vector<Operand> operands_;
};

Operand::Use UseOf(LaunchParameter::Kind kind) {
  if (kind == LaunchParameter::Kind::kInput) return Operand::Use::kRead;
  return kind == LaunchParameter::Kind::kOutput ? Operand::Use::kFill
                                                : Operand::Use::kUpdate;
}

class CarriedModel final : public gpu::LaunchModel {
 public:
  CarriedModel(const LaunchConfig& config, std::optional<HostLaunch> host_form)
      : parameters_(config.parameters),
        blocks_(config.block_count()),
        host_form_(std::move(host_form)) {}

  bool Bind(const DeviceKernel& kernel, void** parameters,
            BoundKernel& bound) const override {
    if (parameters == nullptr && !parameters_.empty()) return false;
    for (int i = 0; i < std::ssize(parameters_); ++i) {
      if (!parameters_[i].is_slice()) continue;
      bound.operands.push_back({*static_cast<void**>(parameters[i]),
                                parameters_[i].size, UseOf(parameters_[i].kind),
                                i});
    }
    if (kernel.code != nullptr && kernel.signature) {
      bound.parameters = PackParameters(*kernel.signature, parameters);
    } else if (host_form_) {
      BindHostForm(*host_form_, parameters, bound);
    }
    return true;
  }

 private:
  void BindHostForm(const HostLaunch& launch, void** parameters,
                    BoundKernel& bound) const {
    const auto scalars =
        std::make_shared<std::vector<uint64_t>>(parameters_.size());
    std::vector<void*> arguments;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].is_slice()) {
        arguments.push_back(*static_cast<void**>(parameters[i]));
        bound.pointers.push_back(arguments.back());
      } else {
        arguments.push_back(
            std::memcpy(&(*scalars)[i], parameters[i], parameters_[i].size));
      }
    }
    bound.host_form = [launch, blocks = blocks_, arguments, scalars] {
      return launch.Run(arguments.data(), 0, blocks);
    };
  }

  const std::vector<LaunchParameter> parameters_;
  const int64_t blocks_;
  const std::optional<HostLaunch> host_form_;
};

// PTX gives many pointers the type of an integer, a null pointer is passed as
// one, and a float of 16 bits may be taken as its bits.
bool IsOfKind(const LaunchParameter& given,
              ptx::Signature::Parameter::Kind kind) {
  using Kind = ptx::Signature::Parameter::Kind;
  const bool is_float = !given.is_slice() && (given.type == ElementType::kF32 ||
                                              given.type == ElementType::kF64);
  const bool is_half = !given.is_slice() && (given.type == ElementType::kF16 ||
                                             given.type == ElementType::kBF16);
  if (kind == Kind::kBits) return true;
  return kind == Kind::kFloat ? is_float || is_half : !is_float;
}

absl::Status CheckFit(const ptx::Signature& signature,
                      const LaunchConfig& config) {
  using Kind = ptx::Signature::Parameter::Kind;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    const LaunchParameter& given = config.parameters[i];
    const auto [offset, size, kind] = signature.parameters[i];
    if (IsOfKind(given, kind)) continue;
    const std::string real = size == 8 ? "a double" : "a float";
    const std::string integer =
        absl::StrCat("an integer of ", 8 * size, " bits");
    std::string got = real;
    std::string wanted = size == 8 ? integer + " or a pointer" : integer;
    if (kind == Kind::kPointer) wanted = "a pointer";
    if (kind == Kind::kFloat) {
      got = given.is_slice() ? "a pointer" : integer;
      wanted = real;
    }
    return internal::InvalidArgument("argument ", i, " is ", got,
                                     ", where the kernel takes ", wanted);
  }
  const auto& required = signature.required_block;
  if (required && !std::ranges::equal(*required, config.block)) {
    return internal::InvalidArgument("the block is ",
                                     absl::StrJoin(config.block, " by "),
                                     ", and the kernel's .reqntid requires ",
                                     absl::StrJoin(*required, " by "));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::byte> PackParameters(const ptx::Signature& signature,
                                      void* const* parameters) {
  std::vector<std::byte> bytes(signature.parameter_bytes);
  for (const ptx::Signature::Parameter& parameter : signature.parameters) {
    std::memcpy(bytes.data() + parameter.offset, *parameters++, parameter.size);
  }
  return bytes;
}

std::shared_ptr<const gpu::LaunchModel> ModelKernel(
    HostKernel host_form, absl::Span<const MemoryAccess> accesses,
    gpu::Outputs outputs) {
  const Operand::Use written = outputs == gpu::Outputs::kFilled
                                   ? Operand::Use::kFill
                                   : Operand::Use::kUpdate;
  std::vector<Operand> operands;
  for (const MemoryAccess& access : accesses) {
    operands.push_back({access.data, access.size,
                        access.writes ? written : Operand::Use::kRead,
                        static_cast<int>(operands.size())});
  }
  return std::make_shared<KernelModel>(host_form, std::move(operands));
}

// The backend has compared the number and the sizes of the arguments.
absl::StatusOr<std::shared_ptr<const gpu::LaunchModel>> ModelCarriedKernel(
    const DeviceKernel& kernel, const LaunchConfig& config,
    const std::string& cache_folder) {
  if (kernel.signature) {
    SLUICE_RETURN_IF_ERROR(CheckFit(*kernel.signature, config));
  }
  std::optional<HostLaunch> host_form;
  if (kernel.code == nullptr && code::HasHostForm(config.module->code)) {
    SLUICE_ASSIGN_OR_RETURN(
        host_form,
        HostLaunch::FromHostForm(config, code::DiskCache(cache_folder)));
  }
  return std::make_shared<CarriedModel>(config, std::move(host_form));
}

}  // namespace sluice::sim
