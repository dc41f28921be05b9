#include "sluice/gpu/sim/calls/cub_plan.h"

#include <cuda.h>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sluice/gpu/sim/cub/stand_in_runtime.h"
#include "sluice/gpu/sim/launch/device_attributes.h"
#include "sluice/gpu/sim/launch/image.h"
#include "sluice/gpu/sim/launch/launch_limits.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/element_type.h"

namespace sluice::sim {
namespace {

// A mangled name is its scopes and itself, each after its length, and then
// thousands of characters of template arguments.
std::string UnqualifiedName(std::string_view mangled) {
  std::string_view name = mangled;
  if (!absl::ConsumePrefix(&mangled, "_ZN")) return std::string(name);
  for (size_t length = 0;;) {
    const auto [digits_end, error] =
        std::from_chars(mangled.begin(), mangled.end(), length);
    mangled.remove_prefix(digits_end - mangled.begin());
    if (error != std::errc() || length > mangled.size()) break;
    name = mangled.substr(0, length);
    mangled.remove_prefix(length);
  }
  return std::string(name);
}

class CubPlanner final : public CubDevice {
 public:
  explicit CubPlanner(int capability) : capability_(capability) {}

  absl::StatusOr<DeviceWork> Finish(gpu::LaunchResult result) {
    SLUICE_RETURN_IF_ERROR(internal::InContext(status_, "CUB"));
    if (result.error == nullptr) return std::move(work_);
    return absl::InternalError(absl::StrCat("CUB failed with ", result.error));
  }

  int capability() const override { return capability_; }

  int Attribute(int attribute) const override {
    return static_cast<int>(AttributeValue(
        capability_, static_cast<CUdevice_attribute>(attribute)));
  }

  std::optional<int> PtxCapability(const CubKernel& kernel) override {
    const std::optional<Image> image = Load(kernel);
    if (!image) return std::nullopt;
    return image->ptx_capability();
  }

  std::optional<int> Occupancy(const CubKernel& kernel, int threads,
                               size_t shared_bytes) override {
    const std::optional<DeviceKernel> found = Find(kernel);
    if (!found) return std::nullopt;
    return ResidentBlocks(
        threads, static_cast<int64_t>(shared_bytes) +
                     ptx::SignatureOf(*found->code).static_shared_bytes);
  }

  bool Launch(const CubKernel& kernel, Dim3 grid, Dim3 block,
              size_t shared_bytes, void** parameters) override {
    std::optional<DeviceKernel> found = Find(kernel);
    if (!found) return false;
    found->name = UnqualifiedName(found->name);
    work_.steps.emplace_back(
        KernelStep{*found, grid, block, static_cast<uint32_t>(shared_bytes),
                   PackParameters(ptx::SignatureOf(*found->code), parameters)});
    return true;
  }

  void Fill(void* to, uint8_t value, size_t size) override {
    if (size > 0) work_.steps.emplace_back(MemoryStep{to, {}, value, size});
  }

  void Copy(void* to, const void* from, size_t size) override {
    if (size > 0) work_.steps.emplace_back(MemoryStep{to, from, 0, size});
  }

 private:
  template <typename T>
  std::optional<T> Keep(absl::StatusOr<T> result) {
    if (result.ok()) return *std::move(result);
    status_.Update(result.status());
    return std::nullopt;
  }

  std::optional<Image> Load(const CubKernel& kernel) {
    auto image = Keep(Image::LoadLazily(kernel.fatbin, capability_));
    if (!image || image->ptx_capability() > 0) return image;
    status_.Update(internal::FailedPrecondition(
        "this build has no PTX that sm_", capability_, " can run"));
    return std::nullopt;
  }

  std::optional<DeviceKernel> Find(const CubKernel& kernel) {
    const std::optional<Image> image = Load(kernel);
    return image ? Keep(image->Find(kernel.name)) : std::nullopt;
  }

  const int capability_;
  DeviceWork work_;
  absl::Status status_;
};

}  // namespace

absl::Status CheckCubScratch(int capability,
                             const internal::ArrayOpConfig& config) {
  CubPlanner planner(capability);
  size_t needed = 0;
  SLUICE_RETURN_IF_ERROR(
      planner.Finish(LaunchArrayOp(planner, config, {}, needed)).status());
  if (needed <= config.scratch_bytes()) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("on this GPU CUB needs ", needed,
                   " bytes of scratch, but the program format allows ",
                   config.scratch_bytes()));
}

absl::StatusOr<DeviceWork> PlanArrayOp(
    int capability, const internal::ArrayOpConfig& config,
    const internal::ArrayOperands& operands) {
  CubPlanner planner(capability);
  size_t bytes = config.scratch_bytes();
  return planner.Finish(LaunchArrayOp(planner, config, operands, bytes));
}

absl::StatusOr<DeviceWork> PlanRoutine(int capability,
                                       const internal::RoutineConfig& config,
                                       void* const* operands) {
  CubPlanner planner(capability);
  return planner.Finish(LaunchRoutine(planner, config, operands));
}

absl::StatusOr<DeviceWork> PlanAddend(int capability,
                                      const internal::GemmConfig& config,
                                      const internal::GemmOperands& operands) {
  using Kind = internal::NumberFormat::Kind;
  const ElementType type = config.result_type();
  CubPlanner planner(capability);
  return planner.Finish(LaunchAddend(
      planner,
      {.format = {type == ElementType::kBF16 ? Kind::kBfloat : Kind::kFloat,
                  HostByteWidth(type)},
       .count = config.count_c(),
       .columns = config.n,
       .beta = config.beta,
       .c = operands.c,
       .bias = operands.bias}));
}

}  // namespace sluice::sim
