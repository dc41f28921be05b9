// Rounding in each of PTX's directions.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_ROUNDING_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_ROUNDING_H_

#include <bit>
#include <cmath>
#include <cstdint>

#include "sluice/gpu/sim/ptx/arithmetic/form.h"
#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {

// In the order .rn, .rz, .rm, .rp.
enum class Rounding : uint8_t { kNearest, kTowardZero, kDown, kUp };

inline Rounding RoundingOf(uint32_t flags) {
  return static_cast<Rounding>(flags & kRoundingBits);
}

// Runs the computation with the host rounding as the operands' flags say, and
// then puts the host's own direction back.
void RunRounded(Compute compute, const Operands& operands);

template <auto kFunction>
void Directed(const Operands& operands) {
  RunRounded(Vectorised<kFunction>(), operands);
}

// For a function whose only inexact step is one operation of the host's.
template <auto kFunction>
Compute Rounded(uint32_t flags) {
  return RoundingOf(flags) == Rounding::kNearest ? Vectorised<kFunction>()
                                                 : Directed<kFunction>;
}

// A binary format, for conversions that choose theirs at run time.
struct Encoding {
  uint64_t sign() const {
    return uint64_t{1} << (exponent_bits + mantissa_bits);
  }
  uint64_t nan() const { return sign() - 1; }

  // The first magnitude that is not finite.
  uint64_t overflow() const {
    return has_infinity ? sign() - (uint64_t{1} << mantissa_bits) : nan();
  }

  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;
};

// The bits of ±significand × 2^exponent, correctly rounded.
uint64_t Encode(Encoding encoding, Rounding rounding, bool negative,
                uint64_t significand, int exponent);

// The same for any value. A NaN becomes the canonical one.
uint64_t Encode(Encoding encoding, Rounding rounding, double value);

// The integer next to a value in that direction, with the value's sign.
template <typename T>
T RoundToInteger(Rounding rounding, T value) {
  // Masks choose among the four, because a loop over this then vectorises.
  const auto only_if = [&](Rounding which, T whole) {
    return CellOf(whole) & (Cell<T>{0} - Cell<T>{rounding == which});
  };
  return std::bit_cast<T>(only_if(Rounding::kNearest, std::rint(value)) |
                          only_if(Rounding::kTowardZero, std::trunc(value)) |
                          only_if(Rounding::kDown, std::floor(value)) |
                          only_if(Rounding::kUp, std::ceil(value)));
}

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_ROUNDING_H_
