// Integer arithmetic.

#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kIntegerSums = R"(
add.u16 x16, a16, b16;
  0xffff 2 -> 1
add.s32 x, a, b;
  0x7fffffff 1 -> 0x80000000,  -5 3 -> -2
add.s64 x64, a64, b64;
  0xffffffff 1 -> 0x100000000,  -1 -1 -> -2
add.sat.s32 x, a, b;
  0x7fffffff 1 -> 0x7fffffff,  0x80000000 -1 -> 0x80000000,  -5 3 -> -2
sub.s16 x16, a16, b16;
  0x8000 1 -> 0x7fff
sub.u32 x, a, b;
  0 1 -> 0xffffffff
sub.u64 x64, a64, b64;
  0x100000000 1 -> 0xffffffff
sub.sat.s32 x, a, b;
  0 0x80000000 -> 0x7fffffff,  -2 0x7fffffff -> 0x80000000,  3 5 -> -2
// A result may be one of its own sources, and constants may be negative.
mov.b32 x, a; add.s32 x, x, x; sub.s32 x, -1, x;
  21 -> -43
abs.s16 x16, a16; neg.s16 y16, a16;
  -7 -> 7 7,  7 -> 7 -7,  0x8000 -> 0x8000 0x8000
abs.s32 x, a; neg.s32 y, a;
  -7 -> 7 7,  7 -> 7 -7,  0x80000000 -> 0x80000000 0x80000000
abs.s64 x64, a64; neg.s64 y64, a64;
  -7 -> 7 7,  0x80000000 -> 0x80000000 -0x80000000
min.s16 x16, a16, b16; min.u16 y16, a16, b16;
max.s16 z16, a16, b16; max.u16 w16, a16, b16;
  -1 1 -> -1 1 1 -1
min.s32 x, a, b; min.u32 y, a, b; max.s32 z, a, b; max.u32 w, a, b;
  -1 1 -> -1 1 1 -1,  3 2 -> 2 2 3 3
min.s64 x64, a64, b64; min.u64 y64, a64, b64;
max.s64 z64, a64, b64; max.u64 w64, a64, b64;
  -1 1 -> -1 1 1 -1,  0x100000000 2 -> 2 2 0x100000000 0x100000000
sad.s32 x, a, b, c; sad.u32 y, a, b, c;
  3 10 100 -> 107 107,  -1 1 0 -> 2 0xfffffffe
sad.s16 x16, a16, b16, c16;
  -3 4 1 -> 8
sad.u64 x64, a64, b64, c64;
  1 0x100000000 2 -> 0x100000001

// The carry flag is the same for signed and unsigned types.
add.cc.u32 x, a, b; addc.cc.u32 y, c, 0; addc.u32 z, 0, 0;
  0xffffffff 1 0xffffffff -> 0 0 1,  0xffffffff 1 5 -> 0 6 0
  1 2 0xffffffff -> 3 0xffffffff 0
add.cc.s64 x64, a64, b64; addc.s64 y64, 0, 0;
  -1 2 -> 1 1,  0x7fffffffffffffff 1 -> 0x8000000000000000 0
// Without .cc the flag stays as it is.
add.cc.u32 x, a, b; addc.u32 y, 0, 0; addc.u32 z, 10, 0;
  0x80000000 0x80000000 -> 0 1 11,  1 1 -> 2 0 10
sub.cc.u32 x, a, b; subc.cc.u32 y, c, d; subc.u32 z, 0, 0;
  0 1 0 0 -> -1 -1 -1,  0 1 1 0 -> -1 0 0,  1 1 5 5 -> 0 0 0
  0 1 0xffffffff 0xffffffff -> -1 -1 -1
// As NVIDIA's compiler expects, a difference carries unless it borrows.
sub.cc.u32 x, a, b; addc.u32 y, 0, 0;
  0 1 -> -1 0,  1 1 -> 0 1,  2 0 -> 2 1
sub.cc.u64 x64, a64, b64; subc.u64 y64, 7, 2;
  1 2 -> -1 4,  2 1 -> 1 5
mad.lo.cc.u32 x, a, b, c; madc.hi.cc.u32 y, a, b, d; addc.u32 z, 0, 0;
  0xffffffff 0xffffffff 0xffffffff 1 -> 0 0 1,  3 4 5 6 -> 17 6 0
mad.hi.cc.s32 x, a, b, c; madc.lo.s32 y, a, b, 0;
  -2 3 1 -> 0 -5,  2 3 1 -> 1 6
mad.lo.cc.u64 x64, a64, b64, c64; madc.hi.u64 y64, a64, b64, 0;
  -1 2 2 -> 0 2

// The video instructions work on each byte or each half.
vabsdiff4.u32.u32.u32 x, a, b, c; vabsdiff4.u32.u32.u32.add y, a, b, c;
vabsdiff4.s32.s32.s32 z, a, b, c; vabsdiff4.s32.s32.s32.sat w, a, b, c;
  0x80ff0109 0x7f010503 1000 -> 0x01fe0406 1265 0xff020406 0x7f020406
vadd4.u32.u32.u32.sat x, a, b, c; vsub4.u32.u32.u32.sat y, a, b, c;
vmin4.s32.s32.s32 z, a, b, c; vmax4.u32.u32.u32 w, a, b, c;
  0x80ff0109 0x7f010503 0 -> 0xffff060c 0x01fe0006 0x80ff0103 0x80ff0509
vavrg2.s32.s32.s32 x, a, b, c; vadd2.u32.u32.u32 y, a, b, c;
vsub2.s32.s32.u32.add z, a, b, c;
  0xfffd0001 0x00000002 10 -> 0xfffe0002 0xfffd0003 6
)";

constexpr std::string_view kIntegerProducts = R"(
mul.lo.u16 x16, a16, b16; mul.hi.u16 y16, a16, b16; mul.hi.s16 z16, a16, b16;
  0xffff 0xffff -> 1 0xfffe 0,  0x8000 2 -> 0 1 -1
mul.wide.u16 x, a16, b16; mul.wide.s16 y, a16, b16;
  0xffff 0xffff -> 0xfffe0001 1,  0x8000 2 -> 0x10000 -0x10000
mul.lo.s32 x, a, b; mul.hi.u32 y, a, b; mul.hi.s32 z, a, b;
  -1 -1 -> 1 0xfffffffe 0,  -1 2 -> -2 1 -1
  0x80000000 0x80000000 -> 0 0x40000000 0x40000000
mul.wide.u32 x64, a, b; mul.wide.s32 y64, a, b;
  -1 -1 -> 0xfffffffe00000001 1,  -3 4 -> 0x3fffffff4 -12
mul.lo.s64 x64, a64, b64; mul.hi.u64 y64, a64, b64; mul.hi.s64 z64, a64, b64;
  -1 -1 -> 1 -2 0,  -1 2 -> -2 1 -1,  0x100000001 0x100000001 -> 0x200000001 1 1
mad.lo.s32 x, a, b, c; mad.hi.u32 y, a, b, c; mad.hi.s32 z, a, b, c;
  -1 2 10 -> 8 11 9
mad.lo.u16 x16, a16, b16, c16; mad.hi.s16 y16, a16, b16, c16;
  0x4000 8 3 -> 3 5
mad.lo.u64 x64, a64, b64, c64; mad.hi.u64 y64, a64, b64, c64;
  -1 3 5 -> 2 7
mad.wide.s32 x64, a, b, c64; mad.wide.u32 y64, a, b, c64;
  -1 2 0x100000000 -> 0xfffffffe 0x2fffffffe
mad.wide.s16 x, a16, b16, c;
  -2 3 0x10000 -> 0xfffa
mad.hi.sat.s32 x, a, b, c;
  0x40000000 8 0x7fffffff -> 0x7fffffff,  -1 1 0x80000000 -> 0x80000000
  0x40000000 8 5 -> 7
// The upper part is bits 47 to 16 of the product.
mul24.lo.u32 x, a, b; mul24.hi.u32 y, a, b;
  0xffffff 0xffffff -> 0xfe000001 0xfffffe00,  0x10000 3 -> 0x30000 3
mul24.lo.s32 x, a, b; mul24.hi.s32 y, a, b;
  -2 3 -> -6 -1,  -0x800000 -0x800000 -> 0 0x40000000
mad24.lo.s32 x, a, b, c; mad24.hi.s32 y, a, b, c; mad24.hi.sat.s32 z, a, b, c;
  0x10000 3 0x7fffffff -> 0x8002ffff 0x80000002 0x7fffffff
dp4a.u32.u32 x, a, b, c; dp4a.s32.s32 y, a, b, c;
dp4a.u32.s32 z, a, b, c; dp4a.s32.u32 w, a, b, c;
  0x01020304 0x05060708 100 -> 170 170 170 170
  0xff000000 0xfe000000 0 -> 64770 2 -510 -254
dp2a.lo.u32.u32 x, a, b, c; dp2a.hi.u32.u32 y, a, b, c;
dp2a.lo.s32.s32 z, a, b, c; dp2a.hi.s32.u32 w, a, b, c;
  0xffff0002 0x800403ff 1 -> 197116 8388489 -4 -119

// Quotients are cut toward zero, as compilers of C rely on.
div.s32 x, a, b; rem.s32 y, a, b;
  7 2 -> 3 1,  -7 2 -> -3 -1,  7 -2 -> -3 1,  -7 -1 -> 7 0
  0x80000000 2 -> 0xc0000000 0
div.u32 x, a, b; rem.u32 y, a, b;
  0xffffffff 16 -> 0x0fffffff 15,  5 0xffffffff -> 0 5
div.s16 x16, a16, b16; rem.s16 y16, a16, b16;
div.u16 z16, a16, b16; rem.u16 w16, a16, b16;
  -7 2 -> -3 -1 0x7ffc 1
div.s64 x64, a64, b64; rem.s64 y64, a64, b64;
div.u64 z64, a64, b64; rem.u64 w64, a64, b64;
  -7 2 -> -3 -1 0x7ffffffffffffffc 1
  0x300000002 0x100000000 -> 3 2 3 2
// These have no stated result, but the kernel must go on.
div.s32 %r0, a, b; rem.s32 %r1, a, b; st.global.v2.b32 [g], {%r0, %r1};
mov.b32 x, 1;
  1 0 -> 1,  0x80000000 -1 -> 1
div.s64 %d0, a64, b64; rem.s64 %d1, a64, b64; st.global.v2.b64 [g], {%d0, %d1};
mov.b32 x, 1;
  1 0 -> 1,  0x8000000000000000 -1 -> 1
)";

constexpr std::string_view kPackedIntegers = R"(
add.u16x2 x, a, b; add.s16x2 y, a, b;
  0x0001ffff 0x00010001 -> 0x00020000 0x00020000
min.u16x2 x, a, b; min.s16x2 y, a, b; max.u16x2 z, a, b; max.s16x2 w, a, b;
  0xffff0001 0x00020003 -> 0x00020001 0xffff0001 0xffff0003 0x00020003
min.relu.s32 x, a, b; max.relu.s32 y, a, b;
  -1 2 -> 0 2,  -1 -2 -> 0 0,  3 4 -> 3 4
min.relu.s16x2 x, a, b; max.relu.s16x2 y, a, b;
  0xffff0001 0xfffe0003 -> 1 3
)";

}  // namespace

std::vector<Sheet> IntegerCases() {
  return {TableSheet("integer_sums", 75, kIntegerSums),
          TableSheet("integer_products", 75, kIntegerProducts),
          TableSheet("packed_integers", 90, kPackedIntegers)};
}

}  // namespace sluice::test::ptx
