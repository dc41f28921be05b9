// The instructions marked .approx or .full: the special cases that the manual
// lists, and its bounds on their errors elsewhere.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kSpecialValues = R"(
rcp.approx.f32 x, a; rsqrt.approx.f32 y, a; sqrt.approx.f32 z, a;
  -inf -> -0.0 nan nan,  -0.0 -> -inf -inf -0.0,  0.0 -> inf inf 0.0
  inf -> 0.0 0.0 inf,  nan -> nan nan nan
rsqrt.approx.f32 x, a; sqrt.approx.f32 y, a; lg2.approx.f32 z, a;
  -1.0 -> nan nan nan
sin.approx.f32 x, a; cos.approx.f32 y, a;
  -inf -> nan nan,  -0.0 -> -0.0 1.0,  0.0 -> 0.0 1.0,  inf -> nan nan
  nan -> nan nan
lg2.approx.f32 x, a; ex2.approx.f32 y, a; tanh.approx.f32 z, a;
  -inf -> nan 0.0 -1.0,  -0.0 -> -inf 1.0 -0.0,  0.0 -> -inf 1.0 0.0
  inf -> inf inf 1.0,  nan -> nan nan nan
tanh.approx.f32 x, a;
  0x80000123 -> 0x80000123
// The manual does not promise these, but CUDA's `tanh` for doubles needs them.
ex2.approx.ftz.f32 x, a;
  1.0 -> 2.0,  3.0 -> 8.0,  -20.0 -> 0x1p-20,  55.0 -> 0x1p55
  -126.0 -> 0x1p-126
rcp.approx.ftz.f32 x, a; rsqrt.approx.ftz.f32 y, a;
lg2.approx.ftz.f32 z, a; ex2.approx.ftz.f32 w, a;
  1 -> inf inf -inf 1.0,  0x80000001 -> -inf -inf -inf 1.0
ex2.approx.ftz.f32 x, a; rcp.approx.ftz.f32 y, b;
  -130.0 -0x1.8p127 -> 0.0 -0.0
// The reciprocal of a divisor above 2^126 is taken to be zero.
div.approx.ftz.f32 x, a, b;
  0x1p127 0x1p127 -> 0.0,  0x1p127 -0x1p127 -> -0.0,  inf 0x1p127 -> nan
div.approx.f32 x, a, b;
  0x1p127 0x1p127 -> 0.0,  inf 0x1p127 -> nan
div.full.f32 x, a, b;
  1.0 -0.0 -> -inf,  0.0 0.0 -> nan,  1.0 inf -> 0.0,  -0.0 3.0 -> -0.0
rcp.approx.ftz.f64 x64, a64; rsqrt.approx.ftz.f64 y64, a64;
  -0.0 -> -inf -inf,  0x0008000000000000 -> inf inf,  inf -> 0.0 0.0
  nan -> 0x7fffffff00000000 0x7fffffff00000000
rcp.approx.ftz.f64 %d0, a64; cvt.u32.u64 x, %d0;
rsqrt.approx.ftz.f64 %d0, a64; cvt.u32.u64 y, %d0;
  3.0 -> 0 0
rsqrt.approx.f64 x64, a64;
  -1.0 -> nan,  -0.0 -> -inf,  inf -> 0.0
ex2.approx.f16 x16, a16; tanh.approx.f16 y16, a16;
  -inf -> 0.0 -1.0,  -0.0 -> 1.0 -0.0,  inf -> inf 1.0,  nan -> nan nan
ex2.approx.f16x2 x, a; tanh.approx.f16x2 y, a;
  0xfc000000 -> 0x00003c00 0xbc000000
)";

constexpr std::string_view kSpecialBfloats = R"(
ex2.approx.ftz.bf16 x16, a16; tanh.approx.bf16 y16, a16;
  -inf -> 0.0 -1.0,  -0.0 -> 1.0 -0.0,  inf -> inf 1.0,  nan -> nan nan
ex2.approx.ftz.bf16x2 x, a;
  0x7f808001 -> 0x7f803f80
tanh.approx.bf16x2 x, a;
  0x7f80ff80 -> 0x3f80bf80
)";

// The bound on the error, given the exact result.
using Bound = std::function<double(double exact)>;

Bound Absolute(double power) {
  return [=](double) { return std::exp2(power); };
}

Bound Relative(double power) {
  return [=](double exact) { return std::abs(exact) * std::exp2(power); };
}

// Units in the last place are counted from the correctly rounded float, which
// is up to half of one from the exact result.
Bound Ulps(double count) {
  return [=](double exact) {
    return std::ldexp(count + 0.5, std::max(std::ilogb(exact), -126) - 23);
  };
}

// Adds a case whose sources are spread from `low` to `high`. Both warps get the
// same ones.
void AddRange(Sheet& sheet, std::string text, Format format, double low,
              double high, double (*function)(double), const Bound& bound) {
  sheet.AddTogether(std::move(text), [&](uint32_t thread) {
    const uint64_t bits =
        BitsOf(format, low + (high - low) * (thread % 32 + 0.37) / 32);
    const double exact = function(ValueOf(format, bits));
    return Sample{{bits}, {{format, exact, bound(exact)}}};
  });
}

Sheet Bounds() {
  using enum Format;
  Sheet sheet = {.name = "bounds"};
  const auto add = [&](std::string_view opcode, double low, double high,
                       double (*function)(double), const Bound& bound) {
    AddRange(sheet, std::string(opcode) + ".f32 x, a;", kF32, low, high,
             function, bound);
  };
  const auto inverse = [](double x) { return 1 / x; };
  const auto inverse_root = [](double x) { return 1 / std::sqrt(x); };
  add("rcp.approx", -9, 9, inverse, Ulps(1));
  add("rcp.approx.ftz", 1e30, 1e33, inverse, Ulps(1));
  add("sqrt.approx", 0, 1000, std::sqrt, Relative(-23));
  add("sqrt.approx", 0, 1e-39, std::sqrt, Relative(-23));
  add("rsqrt.approx", 0, 1000, inverse_root, Relative(-22.9));
  add("ex2.approx", -149, -120, std::exp2, Ulps(2));
  add("ex2.approx.ftz", -125, 127, std::exp2, Ulps(2));
  add("lg2.approx", 0.5, 2, std::log2, Absolute(-22));
  add("lg2.approx", 2, 1e6, std::log2, Relative(-22));
  add("sin.approx", -6.28, 6.28, std::sin, Absolute(-20.5));
  add("cos.approx", -6.28, 6.28, std::cos, Absolute(-20.5));
  add("sin.approx.ftz", -314, 314, std::sin, Absolute(-14.7));
  add("cos.approx.ftz", -314, 314, std::cos, Absolute(-14.7));
  add("tanh.approx", -10, 10, std::tanh, Relative(-11));
  add("tanh.approx", -1e-4, 1e-4, std::tanh, Relative(-11));
  AddRange(
      sheet, "div.approx.f32 x, 7.0, a;", kF32, -50, 50,
      [](double x) { return 7 / x; }, Ulps(2));
  AddRange(
      sheet, "div.full.f32 x, 0f7E800000, a;", kF32, 1e37, 3e38,
      [](double x) { return 0x1p126 / x; }, Ulps(2));
  AddRange(sheet, "ex2.approx.f16 x16, a16;", kF16, -13, 15, std::exp2,
           Relative(-9.9));
  AddRange(sheet, "tanh.approx.f16 x16, a16;", kF16, -4, 4, std::tanh,
           Absolute(-10.987));
  // The manual has no bound for these, but says that they work with 20 bits.
  AddRange(sheet, "rcp.approx.ftz.f64 x64, a64;", kF64, -9, 9, inverse,
           Relative(-18));
  AddRange(sheet, "rsqrt.approx.ftz.f64 x64, a64;", kF64, 0, 9, inverse_root,
           Relative(-18));
  return sheet;
}

Sheet BfloatBounds() {
  Sheet sheet = {.name = "bounds_sm90", .target = 90};
  AddRange(sheet, "ex2.approx.ftz.bf16 x16, a16;", Format::kBf16, -9, 9,
           std::exp2, Relative(-7));
  AddRange(sheet, "tanh.approx.bf16 x16, a16;", Format::kBf16, -3, 3, std::tanh,
           Absolute(-8));
  return sheet;
}

}  // namespace

std::vector<Sheet> ApproximationCases() {
  return {TableSheet("special_values", 75, kSpecialValues),
          TableSheet("special_bfloats", 90, kSpecialBfloats), Bounds(),
          BfloatBounds()};
}

}  // namespace sluice::test::ptx
