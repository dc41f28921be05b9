// What CUB's reductions and scans read, write and combine.
//
// The combiner and the signedness are run-time values, and so is the choice
// among the narrow types that widen alike. That leaves eight instantiations.

#ifndef SLUICE_GPU_LIBRARY_CUB_ELEMENTS_CUH_
#define SLUICE_GPU_LIBRARY_CUB_ELEMENTS_CUH_

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>

#include "sluice/gpu/library/cub/algorithms.cuh"
#include "sluice/runtime/ops/array_op_math.h"

namespace sluice::gpu {

// The sequence function(0), function(1) and so on.
template <typename Function>
auto Tabulate(Function function) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0),
                                         function);
}

template <typename Wide>
struct Combining {
  __host__ __device__ Wide operator()(Wide a, Wide b) const {
    return internal::Combine(combiner, a, b);
  }

  internal::Combiner combiner;
};

// The input and the output, stored as the codec numbered `choice` says.
template <typename Codec, typename... Others>
struct Elements {
  using Wide = typename Codec::Wide;
  using Stored = typename Codec::Stored;

  __host__ __device__ Wide operator()(int64_t i) const {
    if constexpr (sizeof...(Others) > 0) {
      if (choice > 0) return others()(i);
    }
    return internal::Flip(Codec::Widen(static_cast<const Stored*>(input)[i]),
                          flip);
  }

  __host__ __device__ void operator()(int64_t i, Wide value) const {
    if constexpr (sizeof...(Others) > 0) {
      if (choice > 0) return others()(i, value);
    }
    static_cast<Stored*>(output)[i] =
        Codec::Narrow(internal::Flip(value, flip));
  }

  __host__ __device__ auto others() const {
    return Elements<Others...>{input, output, flip, choice - 1};
  }

  const void* input;
  void* output;
  uint64_t flip;
  int choice;
};

// Calls `function` with the Elements of the call's type.
template <typename Function>
cudaError_t WithElements(const ArrayCall& call, Function function) {
  using internal::LongSumCodec;
  using internal::PlainCodec;
  using Kind = internal::NumberFormat::Kind;
  const auto [kind, width] = call.config.format;
  const auto with = [&]<typename... Codecs>(int choice, Codecs...) {
    return function(Elements<Codecs...>{
        call.operands.input, call.operands.output,
        internal::BitToFlip(call.config.format, call.config.combiner), choice});
  };
  const bool is_real = kind == Kind::kFloat || kind == Kind::kBfloat;
  // One of CUB's threads may add up a 256th of a row, and a scan carries its
  // total from tile to tile. Both chains are too long for a plain sum.
  if (is_real && call.config.combiner == internal::Combiner::kSum) {
    if (width == 8) return with(0, LongSumCodec<PlainCodec<double>>());
    const int half = kind == Kind::kBfloat ? 2 : 1;
    return with(width == 4 ? 0 : half, LongSumCodec<PlainCodec<float>>(),
                LongSumCodec<internal::F16Codec>(),
                LongSumCodec<internal::Bf16Codec>());
  }
  if (is_real) {
    if (width == 8) return with(0, PlainCodec<double>());
    if (width == 4) return with(0, PlainCodec<float>());
    return with(kind == Kind::kBfloat, internal::F16Codec(),
                internal::Bf16Codec());
  }
  if (width == 8) return with(0, PlainCodec<uint64_t>());
  if (width == 4) return with(0, PlainCodec<uint32_t>());
  return with(kind == Kind::kPred ? 0 : width, internal::PredCodec(),
              PlainCodec<uint8_t>(), PlainCodec<uint16_t>());
}

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_LIBRARY_CUB_ELEMENTS_CUH_
