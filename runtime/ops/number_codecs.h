// How the libraries store each type of number, and the wider type in which they
// compute with it. Compiled for the GPU and the host.

#ifndef SLUICE_RUNTIME_OPS_NUMBER_CODECS_H_
#define SLUICE_RUNTIME_OPS_NUMBER_CODECS_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define SLUICE_ANYWHERE __host__ __device__ __forceinline__
#else
#define SLUICE_ANYWHERE inline
#endif

namespace sluice::internal {

template <typename To, typename From>
SLUICE_ANYWHERE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef __CUDA_ARCH__
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
#else
  return std::bit_cast<To>(from);
#endif
}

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

// These two round to nearest, with ties to even, and narrow all NaNs to one.

struct F16Codec {
  using Stored = uint16_t;
  using Wide = float;

  static SLUICE_ANYWHERE float Widen(uint16_t x) {
    const int32_t magnitude = x & 0x7fff;
    // Masks rather than branches, so that loops over it are vectorised.
    const uint32_t special = -static_cast<uint32_t>(magnitude >= 0x7c00);
    const uint32_t tiny = -static_cast<uint32_t>(magnitude < 0x400);
    const uint32_t normal = (magnitude << 13) + kRebias + (special & kRebias);
    const auto subnormal =
        BitCast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    return BitCast<float>((x & 0x8000u) << 16 | (subnormal & tiny) |
                          (normal & ~tiny));
  }

  static SLUICE_ANYWHERE uint16_t Narrow(float x) {
    const auto bits = BitCast<uint32_t>(x);
    const uint32_t magnitude = bits & 0x7fffffff;
    const uint32_t sign = bits >> 16 & 0x8000;
    if (magnitude > 0x7f800000) return 0x7e00;
    if (magnitude >= 0x47800000) return sign | 0x7c00;
    if (magnitude < 0x38800000) {
      // Floats near a half are 2^-24 apart, as subnormal f16s are.
      return sign |
             (BitCast<uint32_t>(BitCast<float>(magnitude) + 0.5f) & 0x7ff);
    }
    return sign | (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
  }

  static constexpr uint32_t kRebias = (127 - 15) << 23;
};

struct Bf16Codec {
  using Stored = uint16_t;
  using Wide = float;

  static SLUICE_ANYWHERE float Widen(uint16_t x) {
    return BitCast<float>(uint32_t{x} << 16);
  }

  static SLUICE_ANYWHERE uint16_t Narrow(float x) {
    const auto bits = BitCast<uint32_t>(x);
    if ((bits & 0x7fffffff) > 0x7f800000) return 0x7fc0;
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_OPS_NUMBER_CODECS_H_
