// The floating-point types of 8 and 16 bits, and their conversions to and from
// float. Nothing here branches, so loops over it vectorise.

#ifndef SLUICE_RUNTIME_NUMERICS_NARROW_FLOAT_H_
#define SLUICE_RUNTIME_NUMERICS_NARROW_FLOAT_H_

#include "sluice/runtime/numerics/bit_cast.h"

namespace sluice::internal::numerics {

// A number is kept as its `Bits`. A format without infinities has one NaN of
// each sign in their place.
template <typename Bits, int kExponentBits, bool kHasInfinity>
struct NarrowFloat {
  static constexpr int kSignBit = 8 * sizeof(Bits) - 1;
  static constexpr int kMantissaBits = kSignBit - kExponentBits;
  static constexpr int kDroppedBits = 23 - kMantissaBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;

  // The difference between float's exponent bias and this one, in position.
  static constexpr unsigned kRebias = unsigned(127 - kBias) << 23;

  // The first magnitude that is not finite, and the positive quiet NaN.
  static constexpr unsigned kOverflow =
      (1U << kSignBit) - (kHasInfinity ? 1U << kMantissaBits : 1);
  static constexpr unsigned kNan = kOverflow | 1U << (kMantissaBits - 1);

  // The bits of a float whose last place is this format's smallest subnormal
  // number. Adding it rounds a small value, and leaves that in the low bits.
  static constexpr unsigned kSubnormalAnchor =
      kRebias + (unsigned(kDroppedBits + 1) << 23);

  // Exact.
  static SLUICE_NUMERIC float Widen(Bits x) {
    if constexpr (kRebias == 0) {
      return BitCast<float>(unsigned(x) << kDroppedBits);
    } else {
      const unsigned magnitude = x & ((1U << kSignBit) - 1);
      const float subnormal = BitCast<float>(kSubnormalAnchor | magnitude) -
                              BitCast<float>(kSubnormalAnchor);
      unsigned bits = (magnitude << kDroppedBits) + kRebias;
      bits = magnitude >= kOverflow ? magnitude << kDroppedBits | 0x7f800000
                                    : bits;
      // GCC vectorises a choice of a float only if arithmetic need not trap,
      // so this is a mask.
      const unsigned is_subnormal = -unsigned(magnitude < 1U << kMantissaBits);
      bits = (BitCast<unsigned>(subnormal) & is_subnormal) |
             (bits & ~is_subnormal);
      return BitCast<float>(bits | unsigned(x) >> kSignBit << 31);
    }
  }

  // Rounds to nearest, with ties to even. A NaN keeps only its sign.
  static SLUICE_NUMERIC Bits Narrow(float x) {
    const unsigned magnitude = BitCast<unsigned>(x) & 0x7fffffff;
    const unsigned round =
        (1U << (kDroppedBits - 1)) - 1 + (magnitude >> kDroppedBits & 1);
    unsigned bits = (magnitude - kRebias + round) >> kDroppedBits;
    if constexpr (kRebias != 0) {
      const float anchored =
          BitCast<float>(magnitude) + BitCast<float>(kSubnormalAnchor);
      const unsigned subnormal = BitCast<unsigned>(anchored) - kSubnormalAnchor;
      bits = kOverflow < bits ? kOverflow : bits;
      bits = magnitude < kRebias + (1U << 23) ? subnormal : bits;
    }
    bits = magnitude > 0x7f800000 ? kNan : bits;
    return Bits(bits | BitCast<unsigned>(x) >> 31 << kSignBit);
  }
};

using Float16 = NarrowFloat<unsigned short, 5, true>;
using Bfloat16 = NarrowFloat<unsigned short, 8, true>;
using Float8E5M2 = NarrowFloat<unsigned char, 5, true>;
using Float8E4M3Fn = NarrowFloat<unsigned char, 4, false>;

}  // namespace sluice::internal::numerics

#endif  // SLUICE_RUNTIME_NUMERICS_NARROW_FLOAT_H_
