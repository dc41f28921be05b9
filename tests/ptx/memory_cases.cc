// Loads, stores and copies, and the addresses of each state space.

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "sluice/tests/ptx/cases.h"

namespace sluice::test::ptx {
namespace {

// These run in every space. A register that is wider than the type is extended
// as the type's sign says, and a store takes its low bits.
constexpr std::string_view kAccesses = R"(
BASE st.SPACE.b32 [AT], a;
ld.SPACE.u8 x, [AT+1]; ld.SPACE.s8 y, [AT+1];
ld.SPACE.u16 z, [AT+2]; ld.SPACE.s16 w, [AT+2];
  0x84838281 -> 0x82 -0x7e 0x8483 0xffff8483,  0x04030201 -> 2 2 0x403 0x403
BASE st.SPACE.b64 [AT+8], a64; ld.SPACE.s8 x16, [AT+15];
ld.SPACE.s16 y64, [AT+8];
ld.SPACE.s32 z64, [AT+12]; ld.SPACE.u32 w64, [AT+12];
  0x8887868584838281 -> 0xff88 -0x7d7f 0xffffffff88878685 0x88878685
BASE st.SPACE.b64 [AT], a64; st.SPACE.u8 [AT+1], b64; st.SPACE.u16 [AT+4], b64;
ld.SPACE.b64 x64, [AT];
  -1 0x1122334455667788 -> 0xffff7788ffff88ff
BASE st.SPACE.f32 [AT], a; st.SPACE.f64 [AT+8], b64;
ld.SPACE.f32 x, [AT]; ld.SPACE.f64 y64, [AT+8];
  0x7f800001 1 -> 0x7f800001 1
BASE st.SPACE.v4.b32 [AT+16], {a, b, c, d};
ld.SPACE.v2.b64 {x64, y64}, [AT+16]; ld.SPACE.v2.f32 {z, w}, [AT+24];
  1 2 3 4 -> 0x200000001 0x400000003 3 4
BASE st.SPACE.v2.b64 [AT], {a64, b64}; ld.SPACE.v4.u32 {x, _, y, z}, [AT];
  0x200000001 0x400000003 -> 1 3 4
BASE st.SPACE.v4.u8 [AT], {a16, b16, b16, a16};
st.SPACE.v2.b16 [AT+4], {a16, b16};
ld.SPACE.v4.s16 {x, y, z, w}, [AT];
  0x1281 0x9302 -> 0x0281 0xffff8102 0x1281 0xffff9302
BASE st.SPACE.b16 [AT], a16; ld.SPACE.v2.s8 {x16, y16}, [AT];
  0x7f80 -> -128 127
)";

constexpr std::string_view kVariables = R"(
.const .align 8 .s16 constants[4] = {1, -2, 3};
.global .align 4 .f32 numbers[2] = {1.5, 0fC0000000};
.global .align 4 .u32 zeros[2];
.global .align 8 .u64 pointer = generic(numbers) + 4;
.extern .shared .align 16 .b8 dynamic[];
)";

constexpr std::string_view kAddresses = R"(
ld.const.s16 x, [constants+2]; ld.const.b64 y64, [constants];
  -> -2 0x0003fffe0001
mov.u64 %d0, constants; add.u64 %d0, %d0, a64; ld.const.s16 x, [%d0];
cvta.const.u64 %d1, %d0; ld.s16 y, [%d1];
  0 -> 1 1,  2 -> -2 -2,  6 -> 0 0
ld.global.f32 x, [numbers]; ld.global.u32 y, [zeros+4];
ld.global.u64 %d0, [pointer]; ld.f32 z, [%d0];
  -> 1.5 0 -2.0
ld.global.nc.b64 x64, [in]; ld.global.cg.b64 y64, [in];
xor.b64 x64, x64, a64; xor.b64 y64, y64, a64;
  0x123456789 -> 0 0
ld.param.u64 %d0, [scratch]; cvta.to.global.u64 %d0, %d0; sub.u64 x64, g0, %d0;
  -> 0
add.u64 %d0, g, 16; st.volatile.global.b32 [%d0+-8], a;
ld.volatile.global.b32 x, [g+8];
st.release.gpu.global.b32 [g], a; ld.acquire.gpu.global.b32 y, [g];
st.relaxed.cta.shared.b32 [s], a; fence.acq_rel.cta;
ld.relaxed.cta.shared.b32 z, [s];
  7 -> 7 7 7
.reg .b128 whole;
mov.b128 whole, {a64, b64}; st.global.b128 [g], whole; ld.global.b64 x64, [g+8];
st.global.b64 [g], 9; ld.global.b128 whole, [g]; mov.b128 {y64, z64}, whole;
  1 2 -> 2 9 2
mov.u32 %r0, dynamic; mad.lo.u32 %r0, thread, 4, %r0;
st.shared.b32 [%r0], a; st.shared.b32 [s], b; ld.shared.b32 x, [%r0];
  1 2 -> 1
// One instruction reaches a different space in each lane.
cvta.global.u64 %d0, g; cvt.u64.u32 %d1, s; cvta.shared.u64 %d1, %d1;
cvta.local.u64 %d2, l; selp.b64 %d3, %d1, %d0, ap; selp.b64 %d3, %d2, %d3, bp;
isspacep.global xp, %d3; isspacep.shared yp, %d3; isspacep.local zp, %d3;
st.global.b32 [g], 10; st.shared.b32 [s], 20; st.local.b32 [l], 30;
ld.b32 w, [%d3];
  0 0 -> 1 0 0 10,  1 0 -> 0 1 0 20,  0 1 -> 0 0 1 30
cvt.u64.u32 %d0, s; cvta.shared.u64 %d1, %d0; st.b32 [%d1+4], a;
cvta.to.shared.u64 %d2, %d1; ld.shared.b32 x, [%d2+4];
cvta.local.u64 %d1, l; st.b32 [%d1+4], b;
cvta.to.local.u64 %d2, %d1; ld.local.b32 y, [%d2+4];
  5 6 -> 5 6
)";

// What the source is too short to fill becomes zeros.
constexpr std::string_view kAsyncCopies = R"(
st.global.v2.b64 [g], {a64, b64}; st.shared.v2.b64 [s], {-1, -1};
cp.async.cg.shared.global [s], [g], 16, c; cp.async.wait_all;
ld.shared.v2.b64 {x64, y64}, [s];
  1 0x0807060504030201 16 -> 1 0x0807060504030201
  1 0x0807060504030201 11 -> 1 0x030201,  1 2 0 -> 0 0
st.global.b64 [g], a64; st.shared.v2.b64 [s], {-1, -1};
cp.async.ca.shared.global [s], [g], 8; cp.async.commit_group;
cp.async.ca.shared.global [s+8], [g+4], 4, bp; cp.async.commit_group;
cp.async.wait_group 1; ld.shared.b64 x64, [s];
cp.async.wait_group 0; ld.shared.b64 y64, [s+8];
  0x200000001 0 -> 0x200000001 0xffffffff00000002
  0x200000001 1 -> 0x200000001 0xffffffff00000000
)";

}  // namespace

std::vector<Sheet> MemoryCases() {
  std::vector<Sheet> sheets;
  const auto add = [&](std::string_view name, std::string_view space,
                       std::string_view address, std::string_view setup) {
    sheets.push_back(TableSheet(
        std::string(name) + "_accesses", 75,
        absl::StrReplaceAll(
            kAccesses,
            {{".SPACE", space}, {"AT", address}, {"BASE ", setup}})));
  };
  add("global", ".global", "g", "");
  add("shared", ".shared", "s", "");
  add("local", ".local", "l", "");
  add("generic", "", "%d0", "cvt.u64.u32 %d0, s; cvta.shared.u64 %d0, %d0; ");
  sheets.push_back(TableSheet("addresses", 75, kAddresses));
  sheets.back().declarations = kVariables;
  sheets.push_back(TableSheet("async_copies", 80, kAsyncCopies));
  return sheets;
}

}  // namespace sluice::test::ptx
