// Text that is not valid PTX, or that the engine cannot run.

#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/tests/rig.h"
#include "sluice/tests/support/testing.h"

namespace sluice::sim::ptx {
namespace {

using test::Fails;
using test::kInvalid;

TEST(RefusalTest, AnInvalidInstructionIsNamedWithItsLine) {
  for (const auto& [body, message] : {
           std::pair("frob.u32 r0;", "frob.u32: PTX has no such instruction"),
           std::pair("add.u32 r0, r1, r8;", "add.u32: r8 is not declared"),
           std::pair("add.u32 r0, r1, f0;",
                     "add.u32: f0 is a .f32, where a .u32"),
           std::pair("add.u64 d0, d1, r0;",
                     "add.u64: r0 is a .b32, where a .u64"),
           std::pair("add.u32 1, r0, r0;",
                     "add.u32: a result must be a register"),
           std::pair("add.f32 f0, f0, 1;",
                     "this kind of constant cannot be a .f32"),
           std::pair("@r0 ret;", "ret: r0 is a .b32, where a .pred"),
           std::pair("ld.global.sideways.u32 r0, [a];",
                     "ld.global.sideways.u32: it does not take .sideways"),
           std::pair("ld.release.gpu.u32 r0, [a];",
                     "ld.release.gpu.u32: it cannot have"),
           std::pair("ld.v2.u32 {r0}, [a];",
                     "ld.v2.u32: an operand must be 2 of"),
           std::pair("st.param.u64 [a_], a;", "st.param.u64: constants and"),
           std::pair("atom.inc.s32 r0, [a], 1;",
                     "atom.inc.s32: it has no such operation"),
           std::pair("shfl.up.b32 r0, r0, 1, 0;",
                     "shfl.up.b32: it needs .sync"),
           std::pair("bar.sync 16;", "bar.sync: barriers are numbered"),
           std::pair("{ x: } bra x;", "bra: there is no label 'x'"),
           std::pair("x: x: ret;", "x is defined twice"),
           std::pair(".reg .b32 a;", "a is declared twice"),
           std::pair("call missing;", "call: missing is not declared"),
           std::pair("mov.u32 r0, 1 ret;", "expected ';', but found 'ret'"),
           std::pair("mov.u32 r0, 1 / 0;", "a constant divides by zero"),
           std::pair("mov.u64 d0, 99999999999999999999;",
                     "expected a number that fits"),
           std::pair("/* ret;", "this comment is never closed"),
       }) {
    EXPECT_TRUE(Fails(LoadPtx(PtxKernel(body)), kInvalid,
                      absl::StrCat("PTX line 6: ", message)));
  }
}

TEST(RefusalTest, WhatTheEngineLacksIsRefusedOnlyForItsOwnKernel) {
  for (const auto& [body, name] : {
           std::pair("wgmma.fence.sync.aligned;", "wgmma.fence.sync.aligned"),
           std::pair("tex.1d.v4.f32.s32 {f0, f1, f2, f3}, [a, {r0}];",
                     "tex.1d.v4.f32.s32"),
           std::pair("barrier.cluster.arrive;", "barrier.cluster.arrive"),
           std::pair("stacksave.u64 d0;", "stacksave.u64"),
           std::pair("vadd4.u32.u32.u32 r0.b0, r1, r2, r3;",
                     "vadd4.u32.u32.u32"),
           std::pair("mov.u32 r0, %pm0;", "%pm0"),
           std::pair("mov.u32 r0, 1 == 1;", "an expression with"),
           std::pair("mov.u32 r0, (.s64)1;", "a cast"),
       }) {
    const auto module =
        test::Ok(Module::Parse(PtxKernel(body, ".entry other() { }"), 90));
    test::Ok(module->Verify());
    test::Ok(module->FindKernel("other"));
    EXPECT_TRUE(
        Fails(module->FindKernel("k"), absl::StatusCode::kUnimplemented,
              absl::StrCat("PTX line 6: the simulator cannot run ", name)));
  }
}

TEST(RefusalTest, TheVersionAndTheTargetMustSuitTheDeviceAndTheCode) {
  const auto load = [](const char* version, const char* target,
                       const char* body = "") {
    return LoadPtx(absl::StrCat(".version ", version, "\n.target ", target,
                                "\n.address_size 64\n.entry k() {", body, "}"));
  };
  for (const char* target :
       {"sm_52", "sm_75", "sm_90", "sm_90a", "sm_80, debug"}) {
    test::Ok(load("8.7", target));
    test::Ok(load("9.4", target));
  }
  EXPECT_TRUE(Fails(load("8.7", "sm_100a"), test::kPrecondition,
                    "cannot run .target sm_100a"));
  EXPECT_TRUE(Fails(load("10.0", "sm_90"), test::kPrecondition,
                    ".version 10.0 is newer"));
  EXPECT_TRUE(Fails(load("7.0", "sm_90"), kInvalid, "needs .version 7.8"));
  EXPECT_TRUE(Fails(load("8.0", "sm_79"), kInvalid, "a target such as"));
  EXPECT_TRUE(Fails(load("8.0", "sm_75", "cp.async.wait_all;"), kInvalid,
                    "needs .target sm_80"));
}

TEST(RefusalTest, AnOffsetMustStartWithAPlus) {
  test::Ok(LoadPtx(PtxKernel("ld.u32 r0, [a + 8 - 4];")));
  EXPECT_FALSE(LoadPtx(PtxKernel("ld.u32 r0, [a - 4];")).ok());
}

TEST(RefusalTest, EveryCutOfAModuleIsAnError) {
  const std::string text =
      PtxKernel("@p0 st.global.u32 [a + 4], r0;", ".global .u32 g[] = {1};");
  test::Ok(LoadPtx(text));
  for (size_t size = 0; size < text.rfind('}'); ++size) {
    EXPECT_FALSE(LoadPtx(text.substr(0, size)).ok()) << size;
  }
}

TEST(RefusalTest, DeepNestingAndHugeSizesAreRefused) {
  const size_t many = 100'000;
  EXPECT_THAT(
      LoadPtx(PtxKernel(std::string(many, '{') + std::string(many, '}')))
          .message(),
      testing::HasSubstr("more than 256 nested scopes"));
  EXPECT_TRUE(Fails(LoadPtx(PtxKernel("mov.u32 r0, " + std::string(many, '('))),
                    kInvalid, "nested more than 64 deep"));
  EXPECT_TRUE(Fails(LoadPtx(PtxKernel(".local .b8 l[600000];")), kInvalid,
                    "524288 bytes"));
  EXPECT_TRUE(
      Fails(LoadPtx(PtxKernel(".shared .b8 s[4000000000][4000000000];")),
            kInvalid, "a size must be"));
  std::string aliases = ".func f() { }";
  for (int i = 0; i < 300; ++i)
    absl::StrAppend(&aliases, ".alias g", i, ", f;");
  EXPECT_THAT(LoadPtx(PtxKernel("", aliases)).message(),
              testing::HasSubstr("more than 256 aliases"));
  test::Ok(
      LoadPtx(PtxKernel(".reg .b64 x<4000000000>; mov.b64 x3999999999, 0;")));
}

}  // namespace

}  // namespace sluice::sim::ptx
