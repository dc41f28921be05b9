#include "sluice/gpu/library/hardware_libraries.h"

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/driver/exit_order.h"
#include "sluice/gpu/library/cub_operations.h"
#include "sluice/gpu/library/cublas_lt.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::gpu {
namespace {

using internal::ArrayOpConfig;
using internal::GemmConfig;

constexpr size_t kMaxWarmUpBytes = size_t{256} << 20;
constexpr size_t kFullAlignment = 256;

class HardwareLibraries final : public Libraries {
 public:
  HardwareLibraries(Driver driver, CUmemoryPool pool)
      : driver_(std::move(driver)), pool_(pool), cublas_(driver_, pool) {}

  absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareGemm(
      const GemmConfig& config, int alignment, CUstream stream) override {
    std::unique_ptr<LibraryOperation> operation;
    if (config.k == 0) {
      operation = MakeAddend(config);
    } else {
      SLUICE_ASSIGN_OR_RETURN(operation,
                              cublas_.Prepare(config, alignment, stream));
    }
    const int in = HostByteWidth(config.type);
    const int out = HostByteWidth(config.result_type());
    SLUICE_RETURN_IF_ERROR(
        WarmUp(*operation, stream,
               {config.count_a() * in, config.count_b() * in,
                config.count_c() * out, config.has_bias ? config.n * out : 0}));
    if (config.k > 0) CublasLt::WatchForExit();
    return operation;
  }

  absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareArrayOp(
      const ArrayOpConfig& config, CUstream stream) override {
    const ArrayOpConfig small = WarmUpConfig(config);
    SLUICE_ASSIGN_OR_RETURN(auto operation, PrepareCub(config));
    SLUICE_ASSIGN_OR_RETURN(const auto rehearsal, PrepareCub(small));
    const int64_t values = small.input_count() * small.value_width;
    SLUICE_RETURN_IF_ERROR(WarmUp(
        *rehearsal, stream,
        {small.input_count() * small.format.width,
         small.output_count() * small.format.width,
         static_cast<int64_t>(small.scratch_bytes()),
         std::max(values, (small.rows + 1) * small.offset_width), values}));
    NoteCubRuntimeStarted();
    return operation;
  }

  absl::StatusOr<std::unique_ptr<LibraryOperation>> PrepareRoutine(
      const internal::RoutineConfig& config, CUstream stream) override {
    SLUICE_ASSIGN_OR_RETURN(auto operation, PrepareCub(config));
    SLUICE_RETURN_IF_ERROR(WarmUp(*operation, stream, config.operand_bytes));
    NoteCubRuntimeStarted();
    return operation;
  }

 private:
  // CUB brings a CUDA runtime of its own.
  static void NoteCubRuntimeStarted() {
    static std::once_flag once;
    std::call_once(once, GetAheadOfExitHandlers);
  }

  // The libraries load a kernel at its first launch, which drains the device.
  // Better now than in a run, unless the operands are too large to spare.
  absl::Status WarmUp(const LibraryOperation& operation, CUstream stream,
                      absl::Span<const int64_t> operand_bytes) const {
    size_t total = 0;
    for (const int64_t size : operand_bytes) {
      total += internal::RoundUp<size_t>(size, kFullAlignment);
    }
    if (total > kMaxWarmUpBytes) return absl::OkStatus();
    CUdeviceptr zeros = 0;
    const CUresult result =
        driver_.mem_alloc_from_pool_async(&zeros, total, pool_, stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return absl::OkStatus();
    SLUICE_RETURN_IF_ERROR(driver_.ToStatus(result, "cuMemAllocFromPoolAsync"));

    std::vector<void*> operands;
    CUdeviceptr next = zeros;
    for (const int64_t size : operand_bytes) {
      operands.push_back(size == 0 ? nullptr : reinterpret_cast<void*>(next));
      next += internal::RoundUp<size_t>(size, kFullAlignment);
    }
    absl::Status status = driver_.ToStatus(
        driver_.memset_d8_async(zeros, 0, total, stream), "cuMemsetD8Async");
    if (status.ok()) status = operation.Enqueue(stream, operands);
    status.Update(driver_.ToStatus(driver_.mem_free_async(zeros, stream),
                                   "cuMemFreeAsync"));
    return status;
  }

  const Driver driver_;
  CUmemoryPool const pool_;
  CublasLt cublas_;
};

}  // namespace

std::unique_ptr<Libraries> MakeHardwareLibraries(const Driver& driver,
                                                 CUmemoryPool pool) {
  return std::make_unique<HardwareLibraries>(driver, pool);
}

}  // namespace sluice::gpu
