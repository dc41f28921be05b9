// Conversions.

#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kIntegerConversions = R"(
// The source's type says how it is extended.
cvt.s64.s32 x64, a; cvt.u64.s32 y64, a; cvt.s64.u32 z64, a;
  -2 -> -2 -2 0xfffffffe
cvt.s32.s16 x, a16; cvt.s32.u16 y, a16; cvt.u64.s16 z64, a16;
  0x8001 -> 0xffff8001 0x8001 -0x7fff
cvt.u32.u64 x, a64; cvt.s16.s64 y16, a64;
  0x123456789abcdef0 -> 0x9abcdef0 0xdef0
// A wider source register is cut, and a wider result register is extended as
// the result's type says.
cvt.s32.s8 x, a; cvt.u32.u8 y, a; cvt.s8.u32 z, a; cvt.u16.s8 w, a;
  0x1280 -> -128 128 -128 0xff80
cvt.s16.u32 x64, a64; cvt.u8.s32 y16, a64; cvt.s64.s8 z64, a64;
  0x500008081 -> -0x7f7f 0x81 -127
cvt.sat.u8.s32 x, a; cvt.sat.s8.s32 y, a; cvt.sat.u32.s32 z, a;
cvt.sat.s16.u32 w, a;
  300 -> 255 127 300 300,  -300 -> 0 -128 0 32767,  5 -> 5 5 5 5
cvt.sat.s32.s64 x, a64; cvt.sat.u32.u64 y, a64;
cvt.sat.s64.u64 z64, a64; cvt.sat.u64.s64 w64, a64;
  -0x100000000 -> 0x80000000 0xffffffff 0x7fffffffffffffff 0
  0x80000000 -> 0x7fffffff 0x80000000 0x80000000 0x80000000
// The first source goes above the second.
cvt.pack.sat.u16.s32 x, a, b; cvt.pack.sat.s16.s32 y, a, b;
  70000 -70000 -> 0xffff0000 0x7fff8000,  1 2 -> 0x10002 0x10002
cvt.pack.sat.u8.s32.b32 x, a, b, c; cvt.pack.sat.s8.s32.b32 y, a, b, c;
cvt.pack.sat.s4.s32.b32 z, a, b, c; cvt.pack.sat.u2.s32.b32 w, a, b, c;
  300 -3 0x12345678 -> 0x5678ff00 0x56787ffd 0x3456787d 0x2345678c

cvt.rni.s32.f32 x, a; cvt.rzi.s32.f32 y, a; cvt.rmi.s32.f32 z, a;
cvt.rpi.s32.f32 w, a;
  2.5 -> 2 2 2 3,  3.5 -> 4 3 3 4,  -2.5 -> -2 -2 -3 -2,  1 -> 0 0 0 1
  0x1p31 -> 0x7fffffff 0x7fffffff 0x7fffffff 0x7fffffff,  nan -> 0 0 0 0
  -inf -> 0x80000000 0x80000000 0x80000000 0x80000000
cvt.rpi.ftz.s32.f32 x, a;
  1 -> 0
cvt.rzi.u32.f32 x, a; cvt.rzi.u16.f32 y16, a; cvt.rzi.s8.f32 z, a;
  -200.0 -> 0 0 -128,  0x1p31 -> 0x80000000 0xffff 127,  0x1p32 -> -1 0xffff 127
  nan -> 0 0 0
// With 64 bits on either side, a NaN gives just the top bit.
cvt.rzi.s64.f32 x64, a; cvt.rzi.u64.f32 y64, a;
  0x1p63 -> 0x7fffffffffffffff 0x8000000000000000,  inf -> 0x7fffffffffffffff -1
  -1.5 -> -1 0,  nan -> 0x8000000000000000 0x8000000000000000
cvt.rni.s32.f64 x, a64; cvt.rmi.u32.f64 y, a64; cvt.rpi.s64.f64 z64, a64;
  2147483647.5 -> 0x7fffffff 0x7fffffff 0x80000000,  -0.5 -> 0 0 0
  nan -> 0x80000000 0x80000000 0x8000000000000000
cvt.rni.s32.f16 x, a16; cvt.rzi.s16.f16 y16, a16;
  -1.5 -> -2 -1,  65504.0 -> 65504 32767,  inf -> 0x7fffffff 32767,  nan -> 0 0

cvt.rn.f32.s32 x, a; cvt.rz.f32.s32 y, a; cvt.rm.f32.s32 z, a;
cvt.rp.f32.s32 w, a;
  16777217 -> 16777216.0 16777216.0 16777216.0 16777218.0,  0 -> 0.0 0.0 0.0 0.0
  -16777219 -> -16777220.0 -16777218.0 -16777220.0 -16777218.0
cvt.rn.f32.u32 x, a; cvt.rz.f32.u32 y, a; cvt.rn.f64.u32 z64, a;
cvt.rn.f32.s8 w, a;
  -1 -> 0x1p32 0x1.fffffep31 4294967295.0 -1.0
// Going by way of a double would make a tie of the first.
cvt.rn.f32.u64 x, a64; cvt.rn.f32.s64 y, a64;
cvt.rn.f64.u64 z64, a64; cvt.rz.f64.u64 w64, a64;
  0x4000004000000001 -> 0x1.000002p62 0x1.000002p62 0x1.000001p62 0x1.000001p62
  -1 -> 0x1p64 -1.0 0x1p64 0x43efffffffffffff
cvt.rn.f16.s32 x16, a; cvt.rz.f16.s32 y16, a;
  2051 -> 2052.0 2050.0,  -70000 -> -inf -65504.0
)";

constexpr std::string_view kFloatConversions = R"(
cvt.rni.f32.f32 x, a; cvt.rzi.f32.f32 y, a; cvt.rmi.f32.f32 z, a;
cvt.rpi.f32.f32 w, a;
  2.5 -> 2.0 2.0 2.0 3.0,  -0.5 -> -0.0 -0.0 -1.0 -0.0,  nan -> nan nan nan nan
  8388607.5 -> 8388608.0 8388607.0 8388607.0 8388608.0,  inf -> inf inf inf inf
cvt.rni.f64.f64 x64, a64; cvt.rmi.f64.f64 y64, a64;
  -2.5 -> -2.0 -3.0,  0x1p100 -> 0x1p100 0x1p100
cvt.rni.f16.f16 x16, a16; cvt.rpi.f16.f16 y16, a16;
  2.5 -> 2.0 3.0
cvt.sat.f32.f32 x, a; cvt.ftz.f32.f32 y, a;
  1.5 -> 1.0 1.5,  -2.0 -> 0.0 -2.0,  1 -> 1 0,  nan -> 0.0 nan
cvt.sat.f64.f64 x64, a64;
  1.5 -> 1.0,  0.5 -> 0.5,  nan -> 0.0
cvt.f64.f32 x64, a; cvt.ftz.f64.f32 y64, a;
  -0x1p-149 -> -0x1p-149 -0.0,  inf -> inf inf,  nan -> nan nan
cvt.rn.f32.f64 x, a64; cvt.rz.f32.f64 y, a64;
cvt.rm.f32.f64 z, a64; cvt.rp.f32.f64 w, a64;
  0x1.000001p0 -> 1.0 1.0 1.0 0x1.000002p0
  0x1p128 -> inf 0x7f7fffff 0x7f7fffff inf
  -0x1p-150 -> -0.0 -0.0 0x80000001 -0.0,  nan -> nan nan nan nan
cvt.rn.ftz.f32.f64 x, a64;
  -0x1p-127 -> -0.0
cvt.rn.f16.f32 x16, a; cvt.rz.f16.f32 y16, a;
cvt.rm.f16.f32 z16, a; cvt.rp.f16.f32 w16, a;
  2049.0 -> 2048.0 2048.0 2048.0 2050.0,  65520.0 -> inf 65504.0 65504.0 inf
  0x1p-25 -> 0 0 0 1,  -0x3p-25 -> 0x8002 0x8001 0x8002 0x8001
  -inf -> -inf -inf -inf -inf,  nan -> nan nan nan nan
// Going by way of a float would make a tie of this.
cvt.rn.f16.f64 x16, a64;
  0x1.0020000001p0 -> 0x3c01
cvt.f32.f16 x, a16; cvt.f64.f16 y64, a16;
  1 -> 0x1p-24 0x1p-24,  -inf -> -inf -inf,  nan -> nan nan
cvt.rn.sat.f16.f32 x16, a;
  2.0 -> 1.0,  -2.0 -> 0.0,  nan -> 0.0
)";

constexpr std::string_view kConversionsOfSm80 = R"(
cvt.rn.bf16.f32 x16, a; cvt.rz.bf16.f32 y16, a;
cvt.rn.satfinite.bf16.f32 z16, a;
  257.0 -> 256.0 256.0 256.0,  259.0 -> 260.0 258.0 260.0,  0x18000 -> 2 1 2
  0x7f7fffff -> inf 0x7f7f 0x7f7f,  -inf -> -inf -inf 0xff7f
  0x7f800001 -> nan nan nan
cvt.f32.bf16 x, a16;
  0x8001 -> 0x80010000,  nan -> nan
cvt.rn.relu.f16.f32 x16, a; cvt.rn.satfinite.f16.f32 y16, a;
  -70000.0 -> 0.0 -65504.0,  inf -> inf 65504.0,  -nan -> 0x7fff nan
// The first source goes to the upper half.
cvt.rn.f16x2.f32 x, a, b; cvt.rz.f16x2.f32 y, a, b;
cvt.rn.relu.f16x2.f32 z, a, b; cvt.rn.satfinite.f16x2.f32 w, a, b;
  70000.0 -1.0 -> 0x7c00bc00 0x7bffbc00 0x7c000000 0x7bffbc00
cvt.rn.bf16x2.f32 x, a, b; cvt.rz.relu.bf16x2.f32 y, a, b;
  -1.0 259.0 -> 0xbf804382 0x4381
// Ties go away from zero. The manual does not say what the spare bits hold.
cvt.rna.tf32.f32 x, a; and.b32 x, x, 0xffffe000;
  2049.0 -> 2050.0,  -2049.0 -> -2050.0,  0x45000fff -> 2048.0,  inf -> inf
)";

constexpr std::string_view kByteConversions = R"(
// The greatest values are 448 and 57344.
cvt.rn.satfinite.e4m3x2.f32 x16, a, b; cvt.rn.satfinite.e5m2x2.f32 y16, a, b;
  1.0 -2.0 -> 0x38c0 0x3cc0,  inf -100000.0 -> 0x7efe 0x7bfb
  17.0 19.0 -> 0x585a 0x4c4d,  0x1p-9 0x1p-16 -> 0x0100 0x1801
  nan 480.0 -> 0x7f7e 0x7f60
cvt.rn.satfinite.relu.e4m3x2.f32 x16, a, b;
  -1.0 1.0 -> 0x0038
cvt.rn.satfinite.e4m3x2.f16x2 x16, a; cvt.rn.satfinite.e5m2x2.f16x2 y16, a;
  0x7c00c000 -> 0x7ec0 0x7bc0
cvt.rn.f16x2.e4m3x2 x, a16; cvt.rn.f16x2.e5m2x2 y, a16;
cvt.rn.relu.f16x2.e4m3x2 z, a16;
  0x7c81 -> 0x5e009800 0x7c008100 0x5e000000
)";

constexpr std::string_view kConversionsOfSm90 = R"(
cvt.rn.tf32.f32 x, a; and.b32 x, x, 0xffffe000;
cvt.rz.relu.tf32.f32 y, a; and.b32 y, y, 0xffffe000;
  2049.0 -> 2048.0 2048.0,  2051.0 -> 2052.0 2050.0,  -1.0 -> -1.0 0.0
cvt.rm.bf16.f32 x16, a; cvt.rp.bf16.f32 y16, a;
  -257.0 -> -258.0 -256.0
// Going by way of a float would make a tie of these.
cvt.rn.bf16.s32 x16, a; cvt.rn.bf16.f64 y16, b64;
  0x40400001 0x1.0100000001p0 -> 0x1.02p30 0x1.02p0
cvt.rni.s32.bf16 x, a16; cvt.f64.bf16 y64, a16; cvt.rmi.bf16.bf16 z16, a16;
  -2.5 -> -2 -2.5 -3.0,  0x1p40 -> 0x7fffffff 0x1p40 0x1p40
cvt.rn.bf16.f16 x16, a16; cvt.rn.f16.bf16 y16, b16;
  0x3c0c 0x4780 -> 0x3f82 0x7c00
)";

}  // namespace

std::vector<Sheet> ConversionCases() {
  return {TableSheet("integer_conversions", 75, kIntegerConversions),
          TableSheet("float_conversions", 75, kFloatConversions),
          TableSheet("conversions_sm80", 80, kConversionsOfSm80),
          TableSheet("byte_conversions", 89, kByteConversions),
          TableSheet("conversions_sm90", 90, kConversionsOfSm90)};
}

}  // namespace sluice::test::ptx
