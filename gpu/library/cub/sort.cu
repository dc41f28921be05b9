// CUB is instantiated for each key type, value type and direction. So most
// sorts instead order unsigned codes with their positions, and then gather the
// keys and the values. The row's number leads the code, which makes a batch one
// sort that fills the device whatever its shape.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

#include "sluice/gpu/library/cub/algorithms.cuh"
#include "sluice/runtime/ops/array_op_math.h"

namespace sluice::gpu {
namespace {

using internal::ArrayOpConfig;
using internal::ArrayOperands;

constexpr uint32_t kThreads = 256;
constexpr size_t kAlignment = 256;

constexpr size_t Aligned(size_t size) {
  return (size + kAlignment - 1) / kAlignment * kAlignment;
}

__device__ uint32_t ThreadIndex() {
  return blockIdx.x * kThreads + threadIdx.x;
}

template <typename Code>
__global__ void Encode(ArrayOpConfig config, const void* keys, uint32_t count,
                       Code* codes, uint32_t* positions) {
  const uint32_t i = ThreadIndex();
  if (i >= count) return;
  const int width = config.format.width;
  uint64_t code = internal::SortCode(internal::LoadBits(keys, width, i),
                                     config.format, config.descending);
  if (config.rows > 1 && width < 8) {
    code |= uint64_t{i / static_cast<uint32_t>(config.length)} << 8 * width;
  }
  codes[i] = static_cast<Code>(code);
  positions[i] = i;
}

__global__ void EncodeRows(const uint32_t* positions, uint32_t count,
                           uint32_t length, uint32_t* rows) {
  const uint32_t i = ThreadIndex();
  if (i < count) rows[i] = positions[i] / length;
}

__global__ void Gather(ArrayOpConfig config, ArrayOperands operands,
                       const uint32_t* positions, uint32_t count) {
  const uint32_t i = ThreadIndex();
  if (i >= count) return;
  const uint32_t from = positions[i];
  internal::MoveElement(operands.output, i, operands.input, from,
                        config.format.width);
  if (config.value_width == 0) return;
  internal::MoveElement(operands.second_output, i, operands.second_input, from,
                        config.value_width);
}

// The second output gets each key's position in its row.
__global__ void GatherFirst(ArrayOpConfig config, ArrayOperands operands,
                            const uint32_t* positions, uint32_t kept) {
  const uint32_t i = ThreadIndex();
  if (i >= config.rows * kept) return;
  const uint32_t row_start = i / kept * static_cast<uint32_t>(config.length);
  const uint32_t from = positions[row_start + i % kept];
  internal::MoveElement(operands.output, i, operands.input, from,
                        config.format.width);
  static_cast<uint32_t*>(operands.second_output)[i] = from - row_start;
}

// Unless `kept` is 0, it gives only that many keys of each row, with their
// positions.
template <typename Code>
cudaError_t SortByCodes(const ArrayCall& call, uint32_t kept = 0) {
  const ArrayOpConfig& config = call.config;
  const auto count = static_cast<uint32_t>(config.input_count());
  const int key_bits = 8 * config.format.width;
  const int row_bits = std::bit_width(static_cast<uint32_t>(config.rows - 1));
  // Keys that fill the code leave the rows to a second, stable sort.
  const bool two_sorts = key_bits == 64 && row_bits > 0;
  const int code_bits = two_sorts ? key_bits : key_bits + row_bits;

  // The scratch holds two arrays of codes, two of positions, and CUB's own.
  const size_t code_bytes = Aligned(count * sizeof(Code));
  const size_t position_bytes = Aligned(count * sizeof(uint32_t));
  const size_t own_bytes = kAlignment + 2 * (code_bytes + position_bytes);
  uintptr_t next = Aligned(reinterpret_cast<uintptr_t>(call.operands.scratch));
  const auto take = [&](size_t size) {
    next += size;
    return reinterpret_cast<void*>(next - size);
  };
  void* const first = take(code_bytes);
  void* const second = take(code_bytes);
  cub::DoubleBuffer<Code> codes(static_cast<Code*>(first),
                                static_cast<Code*>(second));
  cub::DoubleBuffer<uint32_t> rows(static_cast<uint32_t*>(first),
                                   static_cast<uint32_t*>(second));
  cub::DoubleBuffer<uint32_t> positions;
  for (uint32_t*& buffer : positions.d_buffers) {
    buffer = static_cast<uint32_t*>(take(position_bytes));
  }
  const auto sort = [&](void* storage, size_t& bytes, auto& by, int bits) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, by, positions, count,
                                           0, bits, call.stream);
  };

  if (call.operands.scratch == nullptr) {
    size_t for_codes = 0;
    size_t for_rows = 0;
    SLUICE_RETURN_IF_CUDA_ERROR(sort(nullptr, for_codes, codes, code_bits));
    if (two_sorts) {
      SLUICE_RETURN_IF_CUDA_ERROR(sort(nullptr, for_rows, rows, row_bits));
    }
    call.scratch_bytes = own_bytes + std::max(for_codes, for_rows);
    return cudaSuccess;
  }

  void* const storage = take(0);
  size_t bytes = call.scratch_bytes - own_bytes;
  const uint32_t blocks = (count + kThreads - 1) / kThreads;
  Encode<<<blocks, kThreads, 0, call.stream>>>(
      config, call.operands.input, count, codes.Current(), positions.Current());
  SLUICE_RETURN_IF_CUDA_ERROR(cudaGetLastError());
  SLUICE_RETURN_IF_CUDA_ERROR(sort(storage, bytes, codes, code_bits));
  if (two_sorts) {
    EncodeRows<<<blocks, kThreads, 0, call.stream>>>(
        positions.Current(), count, static_cast<uint32_t>(config.length),
        rows.Current());
    SLUICE_RETURN_IF_CUDA_ERROR(cudaGetLastError());
    SLUICE_RETURN_IF_CUDA_ERROR(sort(storage, bytes, rows, row_bits));
  }
  if (kept > 0) {
    GatherFirst<<<(config.rows * kept + kThreads - 1) / kThreads, kThreads, 0,
                  call.stream>>>(config, call.operands, positions.Current(),
                                 kept);
    return cudaGetLastError();
  }
  Gather<<<blocks, kThreads, 0, call.stream>>>(config, call.operands,
                                               positions.Current(), count);
  return cudaGetLastError();
}

// The commonest sort needs no positions, which halves its traffic.
cudaError_t SortFloats(const ArrayCall& call) {
  const auto* keys = static_cast<const float*>(call.operands.input);
  auto* sorted = static_cast<float*>(call.operands.output);
  const auto count = static_cast<uint32_t>(call.config.length);
  if (call.config.descending) {
    return cub::DeviceRadixSort::SortKeysDescending(
        call.operands.scratch, call.scratch_bytes, keys, sorted, count, 0, 32,
        call.stream);
  }
  return cub::DeviceRadixSort::SortKeys(call.operands.scratch,
                                        call.scratch_bytes, keys, sorted, count,
                                        0, 32, call.stream);
}

}  // namespace

cudaError_t Sort(const ArrayCall& call) {
  const ArrayOpConfig& config = call.config;
  if (config.rows == 1 && config.value_width == 0 && config.format.width == 4 &&
      config.format.kind == internal::NumberFormat::Kind::kFloat) {
    return SortFloats(call);
  }
  return config.code_width() == 4 ? SortByCodes<uint32_t>(call)
                                  : SortByCodes<uint64_t>(call);
}

cudaError_t Enqueue(const internal::TopKConfig& config, void* const* operands,
                    cudaStream_t stream) {
  const ArrayOperands sorted = {.input = operands[0],
                                .output = operands[1],
                                .scratch = operands[3],
                                .second_output = operands[2]};
  size_t bytes = config.sort.scratch_bytes();
  const ArrayCall call = {config.sort, sorted, bytes, stream};
  const auto kept = static_cast<uint32_t>(config.count);
  return config.sort.code_width() == 4 ? SortByCodes<uint32_t>(call, kept)
                                       : SortByCodes<uint64_t>(call, kept);
}

}  // namespace sluice::gpu
