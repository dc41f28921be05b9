// Logic, shifts, bit fields and moves.

#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kLogic = R"(
and.b32 x, a, b; or.b32 y, a, b; xor.b32 z, a, b; not.b32 w, a;
  0xff00ff00 0x0ff00ff0 -> 0x0f000f00 0xfff0fff0 0xf0f0f0f0 0x00ff00ff
and.b16 x16, a16, b16; or.b16 y16, a16, b16;
xor.b16 z16, a16, b16; not.b16 w16, a16;
  0xff00 0x0ff0 -> 0x0f00 0xfff0 0xf0f0 0x00ff
and.b64 x64, a64, b64; or.b64 y64, a64, b64;
xor.b64 z64, a64, b64; not.b64 w64, a64;
  0xc0000000c 0xa0000000a -> 0x800000008 0xe0000000e 0x600000006 -0xc0000000d
and.pred xp, ap, bp; or.pred yp, ap, bp; xor.pred zp, ap, bp; not.pred wp, ap;
  0 0 -> 0 0 0 1,  0 1 -> 0 1 1 1,  1 0 -> 0 1 1 0,  1 1 -> 1 1 0 0
cnot.b16 x16, a16; cnot.b32 y, b; cnot.b64 z64, c64;
  0 0 0 -> 1 1 1,  0x8000 2 0x100000000 -> 0 0 0
// On these three sources, a table gives itself.
lop3.b32 x, a, b, c, 0x1a; lop3.b32 y, a, b, c, 0x80; lop3.b32 z, a, b, c, 0x01;
  0xf0f0f0f0 0xcccccccc 0xaaaaaaaa -> 0x1a1a1a1a 0x80808080 0x01010101
lop3.or.b32 x|yp, a, b, c, 0x80, dp; lop3.and.b32 _|zp, a, b, c, 0x80, dp;
  3 6 7 0 -> 2 1 0,  3 6 7 1 -> 2 1 1,  1 2 4 0 -> 0 0 0,  1 2 4 1 -> 0 1 0

// A count beyond the width is clamped, and does not wrap around.
shl.b32 x, a, b; shr.u32 y, a, b; shr.s32 z, a, b; shr.b32 w, a, b;
  0x80000001 0 -> 0x80000001 0x80000001 0x80000001 0x80000001
  0x80000001 1 -> 2 0x40000000 0xc0000000 0x40000000
  0x80000001 31 -> 0x80000000 1 -1 1,  0x80000001 32 -> 0 0 -1 0
  0x80000001 257 -> 0 0 -1 0,  0x7fffffff -1 -> 0 0 0 0
shl.b16 x16, a16, b; shr.u16 y16, a16, b; shr.s16 z16, a16, b;
  0x8001 1 -> 2 0x4000 0xc000,  0x8001 16 -> 0 0 -1,  0x8001 33 -> 0 0 -1
shl.b64 x64, a64, b; shr.u64 y64, a64, b; shr.s64 z64, a64, b;
  0x8000000000000001 32 -> 0x100000000 0x80000000 0xffffffff80000000
  0x8000000000000001 63 -> 0x8000000000000000 1 -1
  0x8000000000000001 64 -> 0 0 -1,  1 65 -> 0 0 0
shf.l.wrap.b32 x, a, b, c; shf.l.clamp.b32 y, a, b, c;
shf.r.wrap.b32 z, a, b, c; shf.r.clamp.b32 w, a, b, c;
  0x89abcdef 0x01234567 0 -> 0x01234567 0x01234567 0x89abcdef 0x89abcdef
  0x89abcdef 0x01234567 8 -> 0x23456789 0x23456789 0x6789abcd 0x6789abcd
  0x89abcdef 0x01234567 32 -> 0x01234567 0x89abcdef 0x89abcdef 0x01234567
  0x89abcdef 0x01234567 40 -> 0x23456789 0x89abcdef 0x6789abcd 0x01234567
)";

constexpr std::string_view kBitFields = R"(
popc.b32 x, a; clz.b32 y, a; brev.b32 z, a;
  0 -> 0 32 0,  -1 -> 32 0 -1,  0x00012345 -> 7 15 0xa2c48000
popc.b64 x, a64; clz.b64 y, a64; brev.b64 z64, a64;
  0 -> 0 64 0,  -1 -> 64 0 -1,  0x100000003 -> 3 31 0xc000000080000000
bfind.u32 x, a; bfind.s32 y, a; bfind.shiftamt.u32 z, a;
bfind.shiftamt.s32 w, a;
  0 -> -1 -1 -1 -1,  1 -> 0 0 31 31,  -1 -> 31 -1 0 -1,  -9 -> 31 3 0 28
bfind.u64 x, a64; bfind.s64 y, a64; bfind.shiftamt.u64 z, a64;
  0 -> -1 -1 -1,  0x100000000 -> 32 32 31,  -2 -> 63 0 0
fns.b32 x, a, b, c;
  0xaaaaaaaa 3 1 -> 3,  0xaaaaaaaa 3 -1 -> 3,  0xaaaaaaaa 2 1 -> 3
  0xaaaaaaaa 2 -1 -> 1,  0xaaaaaaaa 0 16 -> 31,  0xaaaaaaaa 0 17 -> -1
  0xaaaaaaaa 3 0 -> 3,  0xaaaaaaaa 2 0 -> -1,  0xaaaaaaaa 4 -3 -> -1
// A signed field that passes the top of the word takes the word's sign.
bfe.u32 x, a, b, c; bfe.s32 y, a, b, c;
  0x12345678 4 8 -> 0x67 0x67,  0x12345678 0 4 -> 8 -8,  -1 4 0 -> 0 0
  0x92345678 28 8 -> 9 -7,  0x92345678 40 4 -> 0 -1,  0x12345678 40 4 -> 0 0
  0x92345678 0 32 -> 0x92345678 0x92345678
  0x92345678 4 255 -> 0x9234567 0xf9234567
bfe.u64 x64, a64, b, c; bfe.s64 y64, a64, b, c;
  0xf80000000 28 8 -> 0xf8 -8,  0x8000000000000000 60 8 -> 8 -8
  -1 64 1 -> 0 -1
bfi.b32 x, a, b, c, d;
  0xfab 0x12345678 8 8 -> 0x1234ab78,  0xab 0x12345678 28 8 -> 0xb2345678
  -1 5 4 0 -> 5,  -1 5 32 4 -> 5,  7 5 0 32 -> 7,  -1 0 4 255 -> 0xfffffff0
bfi.b64 x64, a64, b64, c, d;
  0xab -1 28 8 -> 0xfffffffabfffffff,  3 0 63 2 -> 0x8000000000000000
szext.clamp.s32 x, a, b; szext.wrap.s32 y, a, b;
szext.clamp.u32 z, a, b; szext.wrap.u32 w, a, b;
  0x1280 8 -> -128 -128 0x80 0x80,  -1 0 -> 0 0 0 0
  0x1280 32 -> 0x1280 0 0x1280 0,  0x1280 40 -> 0x1280 -128 0x1280 0x80
bmsk.clamp.b32 x, a, b; bmsk.wrap.b32 y, a, b;
  1 2 -> 6 6,  4 0 -> 0 0,  28 8 -> 0xf0000000 0xf0000000
  33 2 -> 0 6,  4 32 -> 0xfffffff0 0,  4 33 -> 0xfffffff0 0x10
)";

constexpr std::string_view kMoves = R"(
mov.b16 x16, a16; mov.u32 y, b; mov.s64 z64, c64; mov.pred wp, dp;
  0x8001 0x80000002 -0x300000000 0 -> 0x8001 0x80000002 -0x300000000 0
  1 2 3 1 -> 1 2 3 1
mov.f32 x, 0f3FC00000; mov.f64 y64, 0dC004000000000000; mov.f32 z, 0.25;
mov.s16 w16, -2;
  -> 1.5 -2.5 0.25 -2
// A move does not touch a signalling NaN.
mov.f32 x, a; mov.f64 y64, b64;
  0x7f800001 0xfff0000000000001 -> 0x7f800001 0xfff0000000000001
mov.b32 x, {a16, b16}; mov.b64 y64, {a16, b16, b16, a16}; mov.b64 z64, {c, d};
  0x8001 0x9002 0x80000003 4 -> 0x90028001 0x8001900290028001 0x480000003
mov.b32 {x16, y16}, a; mov.b64 {z, w}, b64;
  0x90028001 0x480000003 -> 0x8001 0x9002 0x80000003 4
mov.b64 {x16, y16, z16, w16}, a64;
  0x4444333322221111 -> 0x1111 0x2222 0x3333 0x4444
mov.b64 {_, x}, a64;
  0x200000001 -> 2
.reg .b8 byte<4>;
mov.b32 {byte0, byte1, byte2, byte3}, a;
mov.b32 x, {byte3, byte2, byte1, byte0};
mov.b16 y16, {byte2, byte0};
  0x84838281 -> 0x81828384 0x8183
mov.v2.b32 {x, y}, {b, a};
  1 2 -> 2 1

// The top bit of a selector's digit spreads the byte's sign.
prmt.b32 x, a, b, c;
  0x33221100 0x77665544 0x7531 -> 0x77553311
  0x33221100 0x77665544 0xffff0246 -> 0x00224466
  0x00007f80 0x80000000 0xf980 -> 0xff00ff80
prmt.b32.f4e x, a, b, c; prmt.b32.b4e y, a, b, c; prmt.b32.rc8 z, a, b, c;
  0x33221100 0x77665544 0 -> 0x33221100 0x55667700 0
  0x33221100 0x77665544 1 -> 0x44332211 0x66770011 0x11111111
  0x33221100 0x77665544 2 -> 0x55443322 0x77001122 0x22222222
  0x33221100 0x77665544 7 -> 0x66554433 0x00112233 0x33333333
prmt.b32.ecl x, a, b, c; prmt.b32.ecr y, a, b, c; prmt.b32.rc16 z, a, b, c;
  0x33221100 0x77665544 0 -> 0x33221100 0 0x11001100
  0x33221100 0x77665544 1 -> 0x33221111 0x11111100 0x33223322
  0x33221100 0x77665544 2 -> 0x33222222 0x22221100 0x11001100
  0x33221100 0x77665544 3 -> 0x33333333 0x33221100 0x33223322
)";

}  // namespace

std::vector<Sheet> BitCases() {
  return {TableSheet("logic", 75, kLogic),
          TableSheet("bit_fields", 75, kBitFields),
          TableSheet("moves", 75, kMoves)};
}

}  // namespace sluice::test::ptx
