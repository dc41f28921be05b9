#include "sluice/gpu/library/cub_operations.h"

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/gpu/library/cub/launchers.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::gpu {
namespace {

using internal::ArrayOpConfig;
using internal::GemmConfig;

absl::Status ToStatus(LaunchResult result, std::string_view what) {
  if (result.error == nullptr) return absl::OkStatus();
  return {result.out_of_memory ? absl::StatusCode::kResourceExhausted
                               : absl::StatusCode::kInternal,
          absl::StrCat(what, " failed with ", result.error)};
}

class CubOperation final : public LibraryOperation {
 public:
  explicit CubOperation(const ArrayOpConfig& config) : config_(config) {}

  absl::Status Enqueue(CUstream stream,
                       absl::Span<void* const> operands) const override {
    size_t bytes = config_.scratch_bytes();
    return ToStatus(
        LaunchArrayOp(config_, internal::ArrayOperands::From(operands.data()),
                      bytes, stream),
        "CUB");
  }

 private:
  const ArrayOpConfig config_;
};

class RoutineLaunches final : public LibraryOperation {
 public:
  explicit RoutineLaunches(internal::RoutineConfig config)
      : config_(std::move(config)) {}

  absl::Status Enqueue(CUstream stream,
                       absl::Span<void* const> operands) const override {
    return ToStatus(LaunchRoutine(config_, operands.data(), stream),
                    config_.name);
  }

 private:
  const internal::RoutineConfig config_;
};

class Addend final : public LibraryOperation {
 public:
  explicit Addend(const GemmConfig& config) : config_(config) {}

  absl::Status Enqueue(CUstream stream,
                       absl::Span<void* const> list) const override {
    using Kind = internal::NumberFormat::Kind;
    const auto operands = internal::GemmOperands::From(list.data());
    const ElementType type = config_.result_type();
    const AddendLaunch launch = {
        .format = {type == ElementType::kBF16 ? Kind::kBfloat : Kind::kFloat,
                   HostByteWidth(type)},
        .count = config_.count_c(),
        .columns = config_.n,
        .beta = config_.beta,
        .c = operands.c,
        .bias = operands.bias};
    return ToStatus(LaunchAddend(launch, stream), "computing beta * c + bias");
  }

 private:
  const GemmConfig config_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareCub(
    const ArrayOpConfig& config) {
  size_t needed = 0;
  SLUICE_RETURN_IF_ERROR(ToStatus(LaunchArrayOp(config, {}, needed, nullptr),
                                  "asking CUB for the size of its scratch"));
  if (needed > config.scratch_bytes()) {
    return absl::UnimplementedError(
        absl::StrCat("on this GPU CUB needs ", needed,
                     " bytes of scratch, but the program format allows ",
                     config.scratch_bytes()));
  }
  return std::make_unique<CubOperation>(config);
}

absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareCub(
    const internal::RoutineConfig& config) {
  if (const auto* top = std::get_if<internal::TopKConfig>(&config.problem)) {
    SLUICE_RETURN_IF_ERROR(PrepareCub(top->sort).status());
  }
  return std::make_unique<RoutineLaunches>(config);
}

// The kernels depend on whether there are several rows, and on whether the
// elements fit one block's tile, which is far below this size.
ArrayOpConfig WarmUpConfig(ArrayOpConfig config) {
  constexpr int64_t kElements = 1 << 17;
  if (std::max(config.input_count(), config.rows) <= kElements) return config;
  config.rows = std::min<int64_t>(config.rows, 2);
  config.length = kElements / config.rows;
  return config;
}

std::unique_ptr<LibraryOperation> MakeAddend(const GemmConfig& config) {
  return std::make_unique<Addend>(config);
}

}  // namespace sluice::gpu
