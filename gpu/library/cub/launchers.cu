#include <algorithm>
#include <cstdint>
#include <variant>

#include "sluice/gpu/library/cub/algorithms.cuh"
#include "sluice/gpu/library/cub/launchers.h"
#include "sluice/runtime/ops/array_op_math.h"

namespace sluice::gpu {
namespace {

// Reading the last error clears it, so that it cannot fail a later call.
LaunchResult Conclude(cudaError_t error) {
  const cudaError_t last = cudaGetLastError();
  if (error == cudaSuccess) error = last;
  if (error == cudaSuccess) return {};
  return {cudaGetErrorName(error), error == cudaErrorMemoryAllocation};
}

template <typename Codec>
__global__ void SetAddend(AddendLaunch launch) {
  auto* c = static_cast<typename Codec::Stored*>(launch.c);
  const auto* bias = static_cast<const typename Codec::Stored*>(launch.bias);
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
       i < launch.count; i += int64_t{gridDim.x} * blockDim.x) {
    c[i] = Codec::Narrow(
        internal::Addend<Codec>(launch.beta, c + i, bias, i % launch.columns));
  }
}

}  // namespace

LaunchResult LaunchArrayOp(const internal::ArrayOpConfig& config,
                           const internal::ArrayOperands& operands,
                           size_t& scratch_bytes, CUstream_st* stream) {
  using Kind = internal::ArrayOpConfig::Kind;
  const ArrayCall call = {config, operands, scratch_bytes, stream};
  if (config.kind == Kind::kSort) return Conclude(Sort(call));
  return Conclude(config.kind == Kind::kScan ? Scan(call) : Reduce(call));
}

LaunchResult LaunchRoutine(const internal::RoutineConfig& config,
                           void* const* operands, CUstream_st* stream) {
  return Conclude(std::visit(
      [&](const auto& problem) { return Enqueue(problem, operands, stream); },
      config.problem));
}

LaunchResult LaunchAddend(const AddendLaunch& launch, CUstream_st* stream) {
  constexpr int kThreads = 256;
  void (*kernel)(AddendLaunch) = SetAddend<internal::F16Codec>;
  if (launch.format.kind == internal::NumberFormat::Kind::kBfloat) {
    kernel = SetAddend<internal::Bf16Codec>;
  } else if (launch.format.width == 4) {
    kernel = SetAddend<internal::PlainCodec<float>>;
  } else if (launch.format.width == 8) {
    kernel = SetAddend<internal::PlainCodec<double>>;
  }
  const auto blocks = static_cast<unsigned>(
      std::min<int64_t>((launch.count + kThreads - 1) / kThreads, 1 << 20));
  kernel<<<blocks, kThreads, 0, stream>>>(launch);
  return Conclude(cudaSuccess);
}

}  // namespace sluice::gpu
