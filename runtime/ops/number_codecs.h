// How the libraries store each type of number, and the wider type in which they
// compute with it. Compiled for the GPU and the host.

#ifndef SLUICE_RUNTIME_OPS_NUMBER_CODECS_H_
#define SLUICE_RUNTIME_OPS_NUMBER_CODECS_H_

#include <cstdint>
#include <type_traits>

#include "sluice/runtime/numerics/bit_cast.h"
#include "sluice/runtime/numerics/narrow_float.h"

#ifdef __CUDACC__
#define SLUICE_ANYWHERE __host__ __device__ __forceinline__
#else
#define SLUICE_ANYWHERE inline
#endif

namespace sluice::internal {

using numerics::BitCast;

// For float, double, and unsigned integers, which stand for signed ones too.
template <typename T>
struct PlainCodec {
  using Stored = T;
  using Wide = std::conditional_t<sizeof(T) < 4, uint32_t, T>;

  static SLUICE_ANYWHERE Wide Widen(T x) { return x; }
  static SLUICE_ANYWHERE T Narrow(Wide x) { return static_cast<T>(x); }
};

struct PredCodec {
  using Stored = uint8_t;
  using Wide = uint32_t;

  static SLUICE_ANYWHERE Wide Widen(Stored x) { return x != 0; }
  static SLUICE_ANYWHERE Stored Narrow(Wide x) { return x != 0; }
};

// Rounds to nearest, with ties to even. Every NaN becomes the positive quiet
// one, because backends differ in the sign of the NaNs that they make.
template <typename Format>
struct HalfCodec {
  using Stored = uint16_t;
  using Wide = float;

  static SLUICE_ANYWHERE float Widen(uint16_t x) { return Format::Widen(x); }

  static SLUICE_ANYWHERE uint16_t Narrow(float x) {
    const bool is_nan = (BitCast<uint32_t>(x) & 0x7fffffff) > 0x7f800000;
    return is_nan ? Format::kNan : Format::Narrow(x);
  }
};

using F16Codec = HalfCodec<numerics::Float16>;
using Bf16Codec = HalfCodec<numerics::Bfloat16>;

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_NUMBER_CODECS_H_
