// The exactly rounded arithmetic of .f16 and .bf16, alone and in pairs.

#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kHalves = R"(
add.f16 x16, a16, b16; sub.rn.f16 y16, a16, b16;
  2048.0 1.0 -> 2048.0 2047.0,  2050.0 1.0 -> 2052.0 2048.0
  65504.0 16.0 -> inf 65472.0,  1 1 -> 2 0,  inf inf -> inf nan
mul.f16 x16, a16, b16; mul.ftz.f16 y16, a16, b16; mul.sat.f16 z16, a16, b16;
  0x1p-14 0.5 -> 0x1p-15 0.0 0x1p-15,  0x1p-15 -4.0 -> -0x1p-13 -0.0 0.0
  3 0.5 -> 2 0 2,  256.0 256.0 -> inf inf 1.0,  0.0 inf -> nan nan 0.0
// The product 2049 is a tie, which the least addend breaks. Summing as a float
// would lose it.
fma.rn.f16 x16, a16, b16, c16;
  3.0 683.0 1 -> 2050.0,  3.0 683.0 0.0 -> 2048.0,  7.0 293.0 0x8001 -> 2050.0
  256.0 256.0 -65504.0 -> 32.0,  inf 1.0 1.0 -> inf,  1 0x8001 0.0 -> -0.0
fma.rn.ftz.sat.f16 x16, a16, b16, c16;
  2.0 2.0 0.0 -> 1.0,  0x1p-15 1024.0 0.5 -> 0.5,  nan 1.0 1.0 -> 0.0
add.f16x2 x, a, b; sub.f16x2 y, a, b; mul.f16x2 z, a, b; add.sat.f16x2 w, a, b;
  0x4200bc00 0x40003800 -> 0x4500b800 0x3c00be00 0x4600b800 0x3c000000
fma.rn.f16x2 x, a, b, c;
  0x4200bc00 0x40003800 0x3c004000 -> 0x47003e00
abs.f16 x16, a16; neg.f16 y16, a16; neg.ftz.f16 z16, a16;
  -2.0 -> 2.0 2.0 2.0,  1 -> 1 0x8001 -0.0,  nan -> nan nan nan
abs.f16x2 x, a; neg.f16x2 y, a; abs.ftz.f16x2 z, a;
  0x40008001 -> 0x40000001 0xc0000001 0x40000000
)";

constexpr std::string_view kHalvesOfSm80 = R"(
fma.rn.relu.f16 x16, a16, b16, c16;
  2.0 -3.0 1.0 -> 0.0,  2.0 3.0 1.0 -> 7.0,  nan 1.0 1.0 -> 0x7fff
min.f16 x16, a16, b16; max.f16 y16, a16, b16; min.NaN.f16 z16, a16, b16;
  -1.0 -2.0 -> -2.0 -1.0 -2.0,  nan 2.0 -> 2.0 2.0 0x7fff
  0.0 -0.0 -> -0.0 0.0 -0.0
min.f16x2 x, a, b; max.NaN.f16x2 y, a, b; max.ftz.f16x2 z, a, b;
  0x7e000001 0x40000002 -> 0x40000001 0x7fff0002 0x40000000
// The products 259 and 261 are ties, which an addend breaks that even a double
// would lose.
fma.rn.bf16 x16, a16, b16, c16;
  7.0 37.0 0.0 -> 260.0,  7.0 37.0 -0x1p-100 -> 258.0
  9.0 29.0 0.0 -> 260.0,  9.0 29.0 0x1p-100 -> 262.0
  0x1p127 2.0 -0x1p127 -> 0x1p127,  0x1p127 4.0 0.0 -> inf,  1 1.0 1 -> 2
fma.rn.bf16x2 x, a, b, c; fma.rn.relu.bf16x2 y, a, b, c;
  0x4040bf80 0x40004000 0x3f803f80 -> 0x40e0bf80 0x40e00000
abs.bf16 x16, a16; neg.bf16 y16, a16;
  -2.0 -> 2.0 2.0,  0.0 -> 0.0 -0.0
abs.bf16x2 x, a; neg.bf16x2 y, a;
  0x4000bf80 -> 0x40003f80 0xc0003f80
min.bf16 x16, a16, b16; max.bf16 y16, a16, b16; max.NaN.bf16 z16, a16, b16;
  0x1p127 inf -> 0x1p127 inf inf,  1.0 nan -> 1.0 1.0 0x7fff
min.bf16x2 x, a, b; max.bf16x2 y, a, b;
  0x4000bf80 0x3f80c000 -> 0x3f80c000 0x4000bf80
)";

constexpr std::string_view kHalvesOfSm90 = R"(
add.bf16 x16, a16, b16; sub.bf16 y16, a16, b16; mul.rn.bf16 z16, a16, b16;
  256.0 1.0 -> 256.0 255.0 256.0,  258.0 1.0 -> 260.0 256.0 258.0
  0x1p127 0x1p127 -> inf 0.0 inf,  3 0.5 -> 0.5 -0.5 2,  inf inf -> inf nan inf
add.bf16x2 x, a, b; sub.bf16x2 y, a, b; mul.bf16x2 z, a, b;
  0x4040bf80 0x40003f00 -> 0x40a0bf00 0x3f80bfc0 0x40c0bf00
)";

}  // namespace

std::vector<Sheet> HalfCases() {
  return {TableSheet("halves", 75, kHalves),
          TableSheet("halves_sm80", 80, kHalvesOfSm80),
          TableSheet("halves_sm90", 90, kHalvesOfSm90)};
}

}  // namespace sluice::test::ptx
