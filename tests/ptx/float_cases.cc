// The exactly rounded arithmetic of .f32 and .f64.

#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kSingles = R"(
add.rn.f32 x, a, b; add.rz.f32 y, a, b; add.rm.f32 z, a, b; add.rp.f32 w, a, b;
  // Ties go to the even neighbour.
  1.0 0x1p-24 -> 1.0 1.0 1.0 0x1.000002p0
  0x1.000002p0 0x1p-24 -> 0x1.000004p0 0x1.000002p0 0x1.000002p0 0x1.000004p0
  -1.0 -0x1p-100 -> -1.0 -1.0 -0x1.000002p0 -1.0
  1.0 -1.0 -> 0.0 0.0 -0.0 0.0,  -0.0 -0.0 -> -0.0 -0.0 -0.0 -0.0
  0x1p127 0x1p127 -> inf 0x7f7fffff 0x7f7fffff inf
  inf -inf -> nan nan nan nan,  1 1 -> 2 2 2 2
sub.rn.f32 x, a, b; sub.rz.f32 y, a, b; sub.rm.f32 z, a, b; sub.rp.f32 w, a, b;
  1.0 0x1p-100 -> 1.0 0x1.fffffep-1 0x1.fffffep-1 1.0
  2.0 2.0 -> 0.0 0.0 -0.0 0.0
mul.rn.f32 x, a, b; mul.rz.f32 y, a, b; mul.rm.f32 z, a, b; mul.rp.f32 w, a, b;
  0x3f800001 0x3f800001 -> 0x3f800002 0x3f800002 0x3f800002 0x3f800003
  0x1p-100 -0x1p-100 -> -0.0 -0.0 0x80000001 -0.0
  0x1p100 -0x1p100 -> -inf 0xff7fffff -inf 0xff7fffff
  0.0 inf -> nan nan nan nan
add.f32 x, a, b; sub.f32 y, a, b; mul.f32 z, a, b;
  1.5 0.25 -> 1.75 1.25 0.375,  nan 1.0 -> nan nan nan
// Subnormal sources and results become zeros of the same sign.
add.ftz.f32 x, a, b;
  0x00400000 0x00400000 -> 0.0,  0x80800001 0x00800000 -> -0.0
  0x00800000 1 -> 0x00800000
mul.ftz.f32 x, a, b; mul.f32 y, a, b;
  -0x1p-126 0.5 -> -0.0 0x80400000,  0x1p-127 4.0 -> 0.0 0x1p-125
add.sat.f32 x, a, b;
  0.75 0.5 -> 1.0,  0.25 -0.5 -> 0.0,  0.25 0.5 -> 0.75,  nan 0.5 -> 0.0
  inf 0.0 -> 1.0
// The product is not rounded before the sum.
fma.rn.f32 x, a, b, c; mad.rn.f32 y, a, b, c;
mul.rn.f32 %r0, a, b; add.rn.f32 z, %r0, c;
  0x3f800001 0x3f800001 0xbf800002 -> 0x1p-46 0x1p-46 0.0
  0x1p127 2.0 -0x1p127 -> 0x1p127 0x1p127 inf,  0.0 inf 1.0 -> nan nan nan
fma.rz.f32 x, a, b, c; fma.rm.f32 y, a, b, c; fma.rp.f32 z, a, b, c;
  0x1p-60 0x1p-60 1.0 -> 1.0 1.0 0x1.000002p0
  0x1p-60 0x1p-60 -1.0 -> -0x1.fffffep-1 -1.0 -0x1.fffffep-1
  2.0 3.0 -6.0 -> 0.0 -0.0 0.0
fma.rn.ftz.sat.f32 x, a, b, c;
  2.0 3.0 0.0 -> 1.0,  0x1p-127 0x1p126 0.25 -> 0.25,  inf 0.0 0.5 -> 0.0
div.rn.f32 x, a, b; div.rz.f32 y, a, b; div.rm.f32 z, a, b; div.rp.f32 w, a, b;
  1.0 3.0 -> 0x3eaaaaab 0x3eaaaaaa 0x3eaaaaaa 0x3eaaaaab
  -1.0 3.0 -> 0xbeaaaaab 0xbeaaaaaa 0xbeaaaaab 0xbeaaaaaa
  1.0 -0.0 -> -inf -inf -inf -inf,  0.0 0.0 -> nan nan nan nan
  3 2.0 -> 2 1 1 2
div.rn.ftz.f32 x, a, b;
  0x1p-126 -2.0 -> -0.0,  1.0 0x1p-127 -> inf
rcp.rn.f32 x, a; rcp.rz.f32 y, a; rcp.rp.f32 z, a; rcp.rn.ftz.f32 w, a;
  3.0 -> 0x3eaaaaab 0x3eaaaaaa 0x3eaaaaab 0x3eaaaaab
  -inf -> -0.0 -0.0 -0.0 -0.0
  0x1p127 -> 0x1p-127 0x1p-127 0x1p-127 0.0
sqrt.rn.f32 x, a; sqrt.rm.f32 y, a; sqrt.rp.f32 z, a; sqrt.rn.ftz.f32 w, a;
  2.0 -> 0x3fb504f3 0x3fb504f3 0x3fb504f4 0x3fb504f3
  -0.0 -> -0.0 -0.0 -0.0 -0.0
  -1.0 -> nan nan nan nan,  0x1p-128 -> 0x1p-64 0x1p-64 0x1p-64 0.0
abs.f32 x, a; neg.f32 y, a; abs.ftz.f32 z, a; neg.ftz.f32 w, a;
  -2.0 -> 2.0 2.0 2.0 2.0,  0.0 -> 0.0 -0.0 0.0 -0.0
  1 -> 1 0x80000001 0.0 -0.0
  nan -> nan nan nan nan
// A NaN loses to a number, and -0 is less than +0.
min.f32 x, a, b; max.f32 y, a, b;
  -1.0 -2.0 -> -2.0 -1.0,  nan 2.0 -> 2.0 2.0,  -inf -nan -> -inf -inf
  nan nan -> nan nan,  0.0 -0.0 -> -0.0 0.0,  -0.0 0.0 -> -0.0 0.0,  1 2 -> 1 2
min.ftz.f32 x, a, b; max.ftz.f32 y, a, b;
  0x80000001 2 -> -0.0 0.0
// The sign comes from the first source.
copysign.f32 x, a, b;
  -0.0 2.0 -> -2.0,  1.0 -inf -> inf
)";

constexpr std::string_view kDoubles = R"(
add.f64 x64, a64, b64; add.rz.f64 y64, a64, b64;
add.rm.f64 z64, a64, b64; add.rp.f64 w64, a64, b64;
  1.0 0x1p-53 -> 1.0 1.0 1.0 0x3ff0000000000001,  1.0 -1.0 -> 0.0 0.0 -0.0 0.0
  0x1p1023 0x1p1023 -> inf 0x7fefffffffffffff 0x7fefffffffffffff inf
  1 1 -> 2 2 2 2,  inf -inf -> nan nan nan nan
sub.f64 x64, a64, b64; sub.rz.f64 y64, a64, b64;
  1.0 0x1p-200 -> 1.0 0x3fefffffffffffff
mul.f64 x64, a64, b64; mul.rp.f64 y64, a64, b64;
  0x3ff0000000000001 0x3ff0000000000001 -> 0x3ff0000000000002 0x3ff0000000000003
  0x1p-600 0x1p-600 -> 0.0 1
fma.rn.f64 x64, a64, b64, c64; mad.rm.f64 y64, a64, b64, c64;
  0x3ff0000000000001 0x3ff0000000000001 0xbff0000000000002 -> 0x1p-104 0x1p-104
  0x1p-60 -0x1p-60 1.0 -> 1.0 0x3fefffffffffffff
div.rn.f64 x64, a64, b64; div.rp.f64 y64, a64, b64;
  1.0 3.0 -> 0x3fd5555555555555 0x3fd5555555555556,  -1.0 0.0 -> -inf -inf
rcp.rn.f64 x64, a64; rcp.rm.f64 y64, a64;
  -3.0 -> 0xbfd5555555555555 0xbfd5555555555556
  0x1p1023 -> 0x1p-1023 0x1p-1023
sqrt.rn.f64 x64, a64; sqrt.rz.f64 y64, a64;
  2.0 -> 0x3ff6a09e667f3bcd 0x3ff6a09e667f3bcc,  -1.0 -> nan nan
  -0.0 -> -0.0 -0.0
abs.f64 x64, a64; neg.f64 y64, a64;
  -2.0 -> 2.0 2.0,  0.0 -> 0.0 -0.0,  1 -> 1 0x8000000000000001,  nan -> nan nan
abs.f64 x64, a64;
  0xfff8000000000123 -> 0xfff8000000000123
min.f64 x64, a64, b64; max.f64 y64, a64, b64;
  -1.0 -2.0 -> -2.0 -1.0,  nan 2.0 -> 2.0 2.0,  2.0 nan -> 2.0 2.0
  nan nan -> nan nan,  0.0 -0.0 -> -0.0 0.0
copysign.f64 x64, a64, b64;
  -1.0 2.0 -> -2.0,  0.0 -3.0 -> 3.0
)";

constexpr std::string_view kNanExtremes = R"(
min.NaN.f32 x, a, b; max.NaN.f32 y, a, b;
  1.0 2.0 -> 1.0 2.0,  nan 2.0 -> 0x7fffffff 0x7fffffff
  2.0 -nan -> 0x7fffffff 0x7fffffff
)";

constexpr std::string_view kSignedExtremes = R"(
min.xorsign.abs.f32 x, a, b; max.xorsign.abs.f32 y, a, b;
max.NaN.xorsign.abs.f32 z, a, b;
  -3.0 2.0 -> -2.0 -3.0 -3.0,  -3.0 -2.0 -> 2.0 3.0 3.0
  nan -2.0 -> -2.0 -2.0 0x7fffffff
min.xorsign.abs.f16 x16, a16, b16;
  -3.0 2.0 -> -2.0
max.xorsign.abs.bf16x2 x, a, b;
  0xc040c040 0x4000c000 -> 0xc0404040
)";

}  // namespace

std::vector<Sheet> FloatCases() {
  return {TableSheet("singles", 75, kSingles),
          TableSheet("doubles", 75, kDoubles),
          TableSheet("nan_extremes", 80, kNanExtremes),
          TableSheet("signed_extremes", 86, kSignedExtremes)};
}

}  // namespace sluice::test::ptx
