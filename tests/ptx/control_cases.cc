// Guards, branches, calls and special registers.

#include <cstdint>
#include <string_view>
#include <vector>

#include "sluice/tests/ptx/cases.h"
#include "sluice/tests/ptx/harness.h"

namespace sluice::test::ptx {
namespace {

constexpr std::string_view kFunctions = R"(
.func (.param .b32 result) twice(.param .b32 value) {
  .reg .b32 n;
  ld.param.b32 n, [value]; add.u32 n, n, n; st.param.b32 [result], n; ret;
}
.func (.param .b32 result) negated(.param .b32 value) {
  .reg .b32 n;
  ld.param.b32 n, [value]; neg.s32 n, n; st.param.b32 [result], n; ret;
}
.func (.reg .b32 result) difference(.reg .b32 left, .reg .b32 right) {
  sub.u32 result, left, right; ret;
}
.func (.param .align 8 .b8 result[16]) swapped(.param .align 8 .b8 pair[16]) {
  .reg .b64 first, second;
  ld.param.b64 first, [pair]; ld.param.s8 second, [pair+8];
  st.param.b64 [result], second; st.param.b64 [result+8], first; ret;
}
.func increment(.param .b64 address) {
  .reg .b64 at; .reg .b32 n;
  ld.param.b64 at, [address]; ld.b32 n, [at]; add.u32 n, n, 1; st.b32 [at], n;
}
// Across its calls it keeps one value in local memory and one in a register.
.func (.param .b32 result) fibonacci(.param .b32 value) {
  .local .align 4 .b32 kept;
  .reg .b32 n, sum; .reg .pred small;
  ld.param.b32 n, [value]; setp.lt.u32 small, n, 2; @small bra DONE;
  st.local.b32 [kept], n; sub.u32 n, n, 1;
  { .param .b32 down; .param .b32 up; st.param.b32 [down], n;
    call (up), fibonacci, (down); ld.param.b32 sum, [up]; }
  ld.local.b32 n, [kept]; sub.u32 n, n, 2;
  { .param .b32 down; .param .b32 up; st.param.b32 [down], n;
    call (up), fibonacci, (down); ld.param.b32 n, [up]; }
  add.u32 n, n, sum;
DONE:
  st.param.b32 [result], n; ret;
}
.global .align 8 .u64 functions[2] = {twice, negated};
)";

constexpr std::string_view kBranches = R"(
mov.b32 x, 0; mov.b32 y, 0; @ap mov.b32 x, 1; @!ap mov.b32 y, 1;
  1 -> 1 0,  0 -> 0 1
// The guard is read before the instruction changes it.
mov.pred xp, ap; @xp setp.eq.u32 xp, b, 0;
  1 0 -> 1,  1 1 -> 0,  0 0 -> 0
// Each lane leaves the loop in its own time: this counts Collatz steps.
mov.b32 x, 0; mov.b32 %r0, a;
AGAIN: setp.eq.u32 %p0, %r0, 1; @%p0 bra DONE;
add.u32 x, x, 1; and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra EVEN;
mad.lo.u32 %r0, %r0, 3, 1; bra AGAIN;
EVEN: shr.u32 %r0, %r0, 1; bra AGAIN;
DONE:
  1 -> 0,  2 -> 1,  3 -> 7,  7 -> 16,  27 -> 111
// The second target falls through into the third.
targets: .branchtargets FIRST, SECOND, THIRD, FIRST;
mov.b32 x, 0; brx.idx a, targets;
FIRST: add.u32 x, x, 1; bra DONE;
SECOND: add.u32 x, x, 10;
THIRD: add.u32 x, x, 100;
DONE:
  0 -> 1,  1 -> 110,  2 -> 100,  3 -> 1
// An inner scope hides a name.
mov.b32 %r0, 1; { .reg .b32 %r0; mov.b32 %r0, 2; mov.b32 x, %r0;
} mov.b32 y, %r0;
  -> 2 1
)";

constexpr std::string_view kCalls = R"(
.param .b32 down; .param .b32 up;
st.param.b32 [down], a; call (up), twice, (down); ld.param.b32 x, [up];
  21 -> 42,  -1 -> -2
mov.b32 x, 0; @cp call (x), difference, (a, b);
  5 3 1 -> 2,  5 3 0 -> 0
.param .align 8 .b8 down[16]; .param .align 8 .b8 up[16];
st.param.b64 [down], a64; st.param.b8 [down+8], b16; call (up), swapped, (down);
ld.param.b64 x64, [up]; ld.param.b64 y64, [up+8];
  0x100000002 0x80 -> -128 0x100000002
// The callee reaches into its caller's frame.
st.local.b32 [l], a; cvta.local.u64 %d0, l;
.param .b64 down; st.param.b64 [down], %d0; call increment, (down);
ld.local.b32 x, [l];
  7 -> 8,  -1 -> 0
.param .b32 down; .param .b32 up;
st.param.b32 [down], a; call (up), fibonacci, (down); ld.param.b32 x, [up];
  0 -> 0,  1 -> 1,  2 -> 1,  5 -> 5,  7 -> 13
mov.u64 %d0, twice; mov.u64 %d1, negated; selp.b64 %d0, %d1, %d0, bp;
signature: .callprototype (.param .b32 _) _ (.param .b32 _);
.param .b32 down; .param .b32 up;
st.param.b32 [down], a; call (up), %d0, (down), signature; ld.param.b32 x, [up];
  5 0 -> 10,  5 1 -> -5
mov.u64 %d0, functions; mad.wide.u32 %d0, b, 8, %d0; ld.global.u64 %d0, [%d0];
callees: .calltargets twice, negated;
.param .b32 down; .param .b32 up;
st.param.b32 [down], a; call (up), %d0, (down), callees; ld.param.b32 x, [up];
  5 0 -> 10,  5 1 -> -5
)";

Sheet SpecialRegisters() {
  Sheet sheet = {.name = "special_registers", .grid = {2, 3, 4}};
  sheet.AddTable(R"(
mov.u32 x, %ntid.x; mov.u32 y, %ntid.y; mov.u32 z, %ntid.z; mov.u32 w, WARP_SZ;
  -> 8 4 2 32
mov.u32 x, %nctaid.x; mov.u32 y, %nctaid.y; mov.u32 z, %nctaid.z;
  -> 2 3 4
mov.u64 %d0, %clock64; mov.u64 %d1, %clock64; setp.le.u64 xp, %d0, %d1;
mov.u32 %r0, %smid; mov.u32 %r1, %nsmid; setp.lt.u32 yp, %r0, %r1;
mov.u32 %r0, %warpid; mov.u32 %r1, %nwarpid; setp.lt.u32 zp, %r0, %r1;
  -> 1 1 1
)");
  // Warps are made of threads in order, with x changing fastest.
  sheet.AddTogether(
      "mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u16 z16, %tid.z;\n"
      "mov.u32 w, %laneid;",
      [](uint32_t n) {
        return Sample{{}, {n % 8, n / 8 % 4, n / 32 % 2, n % 32}};
      });
  sheet.AddTogether(
      "mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; cvt.u64.u32 z64, %ctaid.z;",
      [](uint32_t n) {
        const uint32_t block = n / kBlockThreads;
        return Sample{{}, {block % 2, block / 2 % 3, block / 6}};
      });
  sheet.AddTogether(
      "mov.u32 x, %lanemask_lt; mov.u32 y, %lanemask_le;\n"
      "mov.u32 z, %lanemask_gt; mov.u32 w, %lanemask_ge;",
      [](uint32_t n) {
        const uint32_t own = 1U << n % 32;
        const uint32_t below = own - 1;
        return Sample{{}, {below, below | own, ~(below | own), ~below}};
      });
  sheet.AddTogether("mov.u32 x, %lanemask_eq; mov.u32 y, %dynamic_smem_size;",
                    [](uint32_t n) {
                      return Sample{{}, {1U << n % 32, kDynamicSharedBytes}};
                    });
  return sheet;
}

}  // namespace

std::vector<Sheet> ControlCases() {
  Sheet calls = TableSheet("calls", 75, kCalls);
  calls.declarations = kFunctions;
  return {TableSheet("branches", 75, kBranches), calls, SpecialRegisters()};
}

}  // namespace sluice::test::ptx
