// Matrix products, sorts, reductions, scans and routines on the CPU.

#include <memory>
#include <new>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "sluice/cpu/cpu_stream.h"
#include "sluice/cpu/library/library.h"
#include "sluice/cpu/routines/routines.h"
#include "sluice/runtime/backend/backend.h"

namespace sluice::cpu {
namespace {

using internal::StreamOperation;
using internal::ThreadPool;

template <typename Config, typename Operands>
class LibraryOperation final : public StreamOperation {
 public:
  using Function = void(const Config&, const Operands&, ThreadPool*);

  LibraryOperation(Function* function, const Config& config, ThreadPool* pool)
      : function_(function), config_(config), pool_(pool) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    function_(config_, Operands::From(operands.data()), pool_);
    return absl::OkStatus();
  }

 private:
  Function* const function_;
  const Config config_;
  ThreadPool* const pool_;
};

class RoutineOperation final : public StreamOperation {
 public:
  explicit RoutineOperation(HostRoutine routine)
      : routine_(std::move(routine)) {}

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    routine_(operands.data());
    return absl::OkStatus();
  }

 private:
  const HostRoutine routine_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StreamOperation>> CpuStream::PrepareGemm(
    const internal::GemmConfig& config, int alignment) {
  return std::make_unique<
      LibraryOperation<internal::GemmConfig, internal::GemmOperands>>(
      Gemm, config, &device().backend().device_workers());
}

absl::StatusOr<std::unique_ptr<StreamOperation>> CpuStream::PrepareArrayOp(
    const internal::ArrayOpConfig& config) {
  return std::make_unique<
      LibraryOperation<internal::ArrayOpConfig, internal::ArrayOperands>>(
      ArrayOp, config, &device().backend().device_workers());
}

absl::StatusOr<std::unique_ptr<StreamOperation>> CpuStream::PrepareRoutine(
    const internal::RoutineConfig& config) {
  const Processor processor = {&device().backend().device_workers()};
  try {
    return std::make_unique<RoutineOperation>(std::visit(
        [&](const auto& problem) { return PrepareOnHost(problem, processor); },
        config.problem));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat("there is no memory for the tables of ", config.name));
  }
}

}  // namespace sluice::cpu
