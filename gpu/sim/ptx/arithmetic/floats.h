// One lane's exactly rounded floating-point operations, in any format.

#ifndef SLUICE_GPU_SIM_PTX_ARITHMETIC_FLOATS_H_
#define SLUICE_GPU_SIM_PTX_ARITHMETIC_FLOATS_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "sluice/gpu/sim/ptx/arithmetic/formats.h"
#include "sluice/gpu/sim/ptx/arithmetic/lanes.h"

namespace sluice::sim::ptx::arithmetic {

enum ExtremeFlag : uint32_t {
  kTakesGreater = kFirstFree,
  kPropagatesNan = kFirstFree << 1,  // .NaN
  kXorsSigns = kFirstFree << 2,      // .xorsign.abs
};

// A float has over twice the digits of a 16-bit format, so rounding a sum or a
// product first to the one and then to the other changes nothing.
template <typename F>
BitsOf<F> FloatSum(Mode mode, BitsOf<F> a, BitsOf<F> b) {
  return ResultOf<F>(mode, ValueOf<F>(mode, a) + ValueOf<F>(mode, b));
}

template <typename F>
BitsOf<F> FloatDifference(Mode mode, BitsOf<F> a, BitsOf<F> b) {
  return ResultOf<F>(mode, ValueOf<F>(mode, a) - ValueOf<F>(mode, b));
}

template <typename F>
BitsOf<F> FloatProduct(Mode mode, BitsOf<F> a, BitsOf<F> b) {
  return ResultOf<F>(mode, ValueOf<F>(mode, a) * ValueOf<F>(mode, b));
}

// The sum, cut to a float whose last bit is set if anything was lost. Rounding
// that to a narrower format gives what rounding the exact sum would.
inline float StickySum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  const float nearest = static_cast<float>(sum);
  const double excess = (sum - nearest + error) * std::copysign(1.0, sum);
  const auto side = static_cast<float>(excess > 0   ? 1.0
                                       : excess < 0 ? -1.0
                                                    : 0.0);
  return F32::Widen((F32::Narrow(nearest) - uint32_t{side < 0}) |
                    uint32_t{side != 0});
}

template <typename F>
BitsOf<F> FusedSum(Mode mode, BitsOf<F> a, BitsOf<F> b, BitsOf<F> c) {
  const auto x = ValueOf<F>(mode, a);
  const auto y = ValueOf<F>(mode, b);
  const auto z = ValueOf<F>(mode, c);
  if constexpr (F::kMantissaBits < F32::kMantissaBits) {
    return ResultOf<F>(mode, StickySum(double{x} * y, z));
  } else {
    return ResultOf<F>(mode, std::fma(x, y, z));
  }
}

// An integer that sorts as the number does, with -0 just below +0.
template <typename F>
std::make_signed_t<BitsOf<F>> RankOf(BitsOf<F> bits) {
  return (bits & F::kSign) != 0 ? ~F::MagnitudeOf(bits) : F::MagnitudeOf(bits);
}

template <typename F>
BitsOf<F> FloatExtreme(Mode mode, BitsOf<F> a, BitsOf<F> b) {
  using Bits = BitsOf<F>;
  const Bits xored = F::kSign & mode.Mask<Bits>(kXorsSigns);
  const Bits x = Flushed<F>(mode, a) & ~xored;
  const Bits y = Flushed<F>(mode, b) & ~xored;
  // Changing both signs turns the order around.
  const Bits turn = F::kSign & mode.Mask<Bits>(kTakesGreater);
  const Bits poison = F::kNan & mode.Mask<Bits>(kPropagatesNan);
  Bits result = RankOf<F>(x ^ turn) < RankOf<F>(y ^ turn) ? x : y;
  result = F::IsNan(x) ? y | poison : result;
  result = F::IsNan(y) ? x | poison : result;
  return Finished<F>({}, result | ((a ^ b) & xored));
}

}  // namespace sluice::sim::ptx::arithmetic

#endif  // SLUICE_GPU_SIM_PTX_ARITHMETIC_FLOATS_H_
