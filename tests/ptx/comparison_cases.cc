// Comparisons and selections.

#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kComparisons = R"(
setp.lt.s32 xp, a, b; setp.le.s32 yp, a, b;
setp.gt.s32 zp, a, b; setp.ge.s32 wp, a, b;
  -1 1 -> 1 1 0 0,  1 1 -> 0 1 0 1,  0x7fffffff 0x80000000 -> 0 0 1 1
setp.lo.u32 xp, a, b; setp.ls.u32 yp, a, b;
setp.hi.u32 zp, a, b; setp.hs.u32 wp, a, b;
  1 -1 -> 1 1 0 0,  1 1 -> 0 1 0 1,  -1 1 -> 0 0 1 1
setp.lt.s16 xp, a16, b16; setp.lt.u16 yp, a16, b16; setp.eq.b16 zp, a16, b16;
  -1 1 -> 1 0 0,  1 -1 -> 0 1 0,  -1 -1 -> 0 0 1
// What a 16-bit sum carries out of its register is gone.
add.u16 %h0, a16, 1; setp.eq.s16 xp, %h0, 0; setp.eq.s16 yp, a16, -1;
  0xffff -> 1 1,  0 -> 0 0
setp.lt.s64 xp, a64, b64; setp.lt.u64 yp, a64, b64; setp.ne.b64 zp, a64, b64;
  -1 1 -> 1 0 1,  0 0x100000000 -> 1 1 1,  5 5 -> 0 0 0
setp.eq.f32 xp, a, b; setp.ne.f32 yp, a, b;
setp.equ.f32 zp, a, b; setp.neu.f32 wp, a, b;
  0.0 -0.0 -> 1 0 1 0,  1.0 2.0 -> 0 1 0 1,  nan nan -> 0 0 1 1
setp.lt.f32 xp, a, b; setp.le.f32 yp, a, b;
setp.gt.f32 zp, a, b; setp.ge.f32 wp, a, b;
  -2.0 -1.0 -> 1 1 0 0,  inf inf -> 0 1 0 1,  1 0 -> 0 0 1 1
  nan 1.0 -> 0 0 0 0
setp.ltu.f32 xp, a, b; setp.leu.f32 yp, a, b;
setp.gtu.f32 zp, a, b; setp.geu.f32 wp, a, b;
  -2.0 -1.0 -> 1 1 0 0,  inf inf -> 0 1 0 1,  1 0 -> 0 0 1 1
  1.0 nan -> 1 1 1 1
setp.num.f32 xp, a, b; setp.nan.f32 yp, a, b; setp.eq.ftz.f32 zp, a, b;
  1 0x80000002 -> 1 0 1,  inf 1.0 -> 1 0 0,  1.0 nan -> 0 1 0
setp.lt.f64 xp, a64, b64; setp.geu.f64 yp, a64, b64; setp.ne.f64 zp, a64, b64;
  1.0 0x3ff0000000000001 -> 1 0 1,  nan 1.0 -> 0 1 0,  0.0 -0.0 -> 0 1 0
// The second result starts from the opposite outcome.
setp.lt.f32 xp|yp, a, b;
  1.0 2.0 -> 1 0,  nan 2.0 -> 0 1
setp.lt.and.s32 xp|yp, a, b, cp; setp.lt.or.s32 zp|wp, a, b, !cp;
  1 2 1 -> 1 0 1 0,  2 1 1 -> 0 1 0 1,  1 2 0 -> 0 0 1 1
mov.pred xp, cp; setp.lt.xor.s32 xp|yp, a, b, xp;
  1 2 1 -> 0 1,  1 2 0 -> 1 0,  2 1 1 -> 1 0
setp.lt.f16 xp, a16, b16; setp.neu.f16 yp, a16, b16;
setp.eq.ftz.f16 zp, a16, b16;
  -2.0 -1.0 -> 1 1 0,  nan nan -> 0 1 0,  1 2 -> 1 1 1
// For pairs, the second result is that of the upper halves.
setp.lt.f16x2 xp|yp, a, b;
  0x40003c00 0x3c004000 -> 1 0,  0x3c003c00 0x40004000 -> 1 1

set.lt.u32.s32 x, a, b; set.lt.f32.s32 y, a, b; set.lt.and.s32.u32 z, a, b, cp;
  -1 1 1 -> -1 1.0 0,  1 -1 1 -> 0 0 -1,  1 2 0 -> -1 1.0 0
set.gtu.u32.f64 x, a64, b64; set.gt.f16.f64 y16, a64, b64;
  2.0 1.0 -> -1 1.0,  nan 1.0 -> -1 0
set.lt.f16.f16 x16, a16, b16; set.lt.u16.f16 y16, a16, b16;
set.lt.s32.f16 z, a16, b16;
  1.0 2.0 -> 1.0 0xffff -1,  2.0 1.0 -> 0 0 0
set.lt.f16x2.f16x2 x, a, b; set.lt.u32.f16x2 y, a, b;
  0x40003c00 0x3c004000 -> 0x3c00 0xffff
  0x3c004000 0x40003c00 -> 0x3c000000 0xffff0000

// Zeros count as normal numbers.
testp.finite.f32 xp, a; testp.infinite.f32 yp, a;
testp.normal.f32 zp, a; testp.subnormal.f32 wp, a;
  -1.0 -> 1 0 1 0,  -0.0 -> 1 0 1 0,  1 -> 1 0 0 1,  -inf -> 0 1 0 0
  nan -> 0 0 0 0
testp.number.f64 xp, a64; testp.notanumber.f64 yp, a64;
testp.subnormal.f64 zp, a64;
  inf -> 1 0 0,  0x7ff0000000000001 -> 0 1 0,  0x000fffffffffffff -> 1 0 1

selp.b16 x16, a16, b16, cp;
  1 2 1 -> 1,  1 2 0 -> 2
selp.f32 x, a, b, cp;
  0x7f800001 1 1 -> 0x7f800001,  0x7f800001 1 0 -> 1
selp.s64 x64, a64, -2, cp;
  0x100000000 1 -> 0x100000000,  5 0 -> -2
slct.u32.s32 x, a, b, c;
  1 2 0 -> 1,  1 2 5 -> 1,  1 2 0x80000000 -> 2
slct.b64.f32 x64, a64, b64, c; slct.ftz.b64.f32 y64, a64, b64, c;
  1 2 -0.0 -> 1 1,  1 2 -1.0 -> 2 2,  1 2 nan -> 2 2,  1 2 0x80000001 -> 2 1
)";

constexpr std::string_view kBfloatComparisons = R"(
setp.lt.bf16 xp, a16, b16; setp.equ.bf16 yp, a16, b16;
set.lt.u16.bf16 z16, a16, b16;
  0x1p127 inf -> 1 0 0xffff,  nan 1.0 -> 0 1 0,  -0.0 0.0 -> 0 1 0
setp.gt.bf16x2 xp|yp, a, b; set.gt.bf16x2.bf16x2 z, a, b;
  0x40003f80 0x3f804000 -> 0 1 0x3f800000
set.lt.bf16.f32 x16, a, b;
  1.0 2.0 -> 1.0,  2.0 1.0 -> 0
)";

}  // namespace

std::vector<Sheet> ComparisonCases() {
  return {TableSheet("comparisons", 75, kComparisons),
          TableSheet("bfloat_comparisons", 90, kBfloatComparisons)};
}

}  // namespace sluice::test::ptx
