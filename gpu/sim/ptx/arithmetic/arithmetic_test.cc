// What is refused, and what a form says of itself. The values that instructions
// give are tested in tests/ptx/, where a GPU can run the same cases.

#include "sluice/gpu/sim/ptx/arithmetic/arithmetic.h"

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sluice/tests/support/testing.h"

namespace sluice::sim::ptx {
namespace {

using test::Fails;
using test::kInvalid;
using test::Ok;

// Each character is an operand: s is a scalar, p a pair, and a digit a vector.
absl::StatusOr<Form> Decode(std::string_view opcode, std::string_view written) {
  std::vector<OperandShape> shapes;
  for (const char c : written) {
    shapes.push_back(c == 's' ? OperandShape{}
                     : c == 'p'
                         ? OperandShape{OperandShape::Kind::kPair, 2}
                         : OperandShape{OperandShape::Kind::kVector, c - '0'});
  }
  return FormOf(opcode, shapes);
}

// Room for any instruction's operands, each in a register of its own.
struct Warp {
  void Run(const Form& form, Lanes active) {
    std::vector<uint32_t> offsets;
    for (uint32_t i = 0; i < form.operands.size(); ++i) {
      offsets.push_back(i * sizeof(registers[0]));
    }
    form.compute({reinterpret_cast<std::byte*>(registers.data()),
                  offsets.data(), form.flags, active, 0});
  }

  alignas(
      64) std::array<std::array<uint32_t, 2 * kWarpSize>, 24> registers = {};
};

TEST(Forms, InvalidInstructionsAreRefusedWithAReason) {
  const std::array<std::string_view, 3> refusals[] = {
      {"add", "sss", "a type is missing"},
      {"add.b32", "sss", "the type .b32 is not allowed"},
      {"add.sat.u32", "sss", "the modifier .sat is not allowed"},
      {"add.rn.rz.f32", "sss", "the modifier .rz is not allowed"},
      {"add.ftz.f64", "sss", "the modifier .ftz is not allowed"},
      {"add.s32", "ss", "it takes 3 operands, not 2"},
      {"add.s32", "s2s", "operand 2 must be a scalar"},
      {"mul.s32", "sss", "it needs one of .lo .hi .wide"},
      {"mul.wide.s64", "sss", "the type .s64 is not allowed"},
      {"fma.f32", "ssss", "it needs a rounding"},
      {"div.f32", "sss", "it needs .approx or a rounding"},
      {"sin.approx.f64", "ss", "no such approximation"},
      {"ex2.approx.bf16", "ss", "it needs .ftz"},
      {"min.xorsign.f32", "sss", "it needs .abs"},
      {"setp.lt.b32", "sss", "it needs one of .eq .ne"},
      {"setp.lt.and.s32", "sss", "it takes 4 operands"},
      {"cvt.s32.f32", "ss", "it needs a rounding"},
      {"cvt.rn.f64.f32", "ss", "the modifier .rn is not allowed"},
      {"cvt.sat.s64.s32", "ss", "the modifier .sat is not allowed"},
      {"cvt.rn.e4m3x2.f32", "sss", "it needs .satfinite"},
      {"mov.b64", "s3", "operand 2 must be a vector of 2"},
      {"mma.sync.aligned.m16n8k4.row.col.f32.f16.f16.f32", "4424",
       "no such shape"},
      {"mma.sync.aligned.m16n8k16.row.col.f32.f16.bf16.f32", "4424",
       "do not go together"},
      {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "4224",
       "must be a vector of 4"},
  };
  for (const auto& [opcode, written, reason] : refusals) {
    EXPECT_TRUE(Fails(Decode(opcode, written), kInvalid, reason)) << opcode;
  }
}

TEST(Forms, WhatTheEngineLacksIsNamed) {
  constexpr auto kUnimplemented = absl::StatusCode::kUnimplemented;
  EXPECT_TRUE(Fails(Decode("add.f32x2", "sss"), kUnimplemented, ".f32x2"));
  EXPECT_TRUE(Fails(Decode("fma.rn.oob.f16", "ssss"), kUnimplemented, ".oob"));
  EXPECT_TRUE(
      Fails(Decode("mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32", "2112"),
            kUnimplemented, ".s4"));
  for (const std::string_view opcode :
       {"ld.global.u32", "vadd.u32.u32.u32", "zzz", ""}) {
    EXPECT_TRUE(absl::IsNotFound(Decode(opcode, "ss").status())) << opcode;
  }
}

TEST(Forms, SayWhichTargetAndVersionTheyNeed) {
  const auto needs = [](std::string_view opcode, std::string_view written) {
    const Form form = Ok(Decode(opcode, written));
    return std::pair(form.least_target, form.least_version);
  };
  EXPECT_EQ(needs("fma.rn.bf16", "ssss"), std::pair(80, 70));
  EXPECT_EQ(needs("add.bf16", "sss"), std::pair(90, 78));
  EXPECT_EQ(needs("max.xorsign.abs.f32", "sss"), std::pair(86, 72));
  EXPECT_EQ(needs("cvt.f32.bf16", "ss"), std::pair(80, 71));
  EXPECT_EQ(needs("cvt.ftz.f32.bf16", "ss"), std::pair(90, 78));
}

TEST(Forms, ADirectedRoundingEndsWithItsInstruction) {
  Warp warp;
  warp.Run(Ok(Decode("fma.rp.f32", "ssss")), kAllLanes);
  const volatile float tiny = 0x1p-60F;
  EXPECT_EQ(1 + tiny, 1);
}

// Under the sanitizers, this also shows that no bits are undefined to work on.
TEST(Forms, TakeAnyBitsAndKeepTheResultsOfInactiveLanes) {
  constexpr uint32_t kEdges[] = {
      0, 1, 31, 32, 64, 0x7f800000, 0x7fffffff, 0x80000000, 0xffffffff};
  constexpr Lanes kEvenLanes = 0x55555555;
  std::mt19937 random;
  const std::array<std::string_view, 2> instructions[] = {
      {"mul.lo.u16", "sss"},
      {"mad.hi.s64", "ssss"},
      {"mad.wide.s32", "ssss"},
      {"mad24.hi.sat.s32", "ssss"},
      {"div.s32", "sss"},
      {"rem.s64", "sss"},
      {"abs.s64", "ss"},
      {"sad.s32", "ssss"},
      {"dp2a.hi.s32.s32", "ssss"},
      {"madc.hi.cc.s64", "ssss"},
      {"shl.b16", "sss"},
      {"shr.s64", "sss"},
      {"shf.l.clamp.b32", "ssss"},
      {"bfe.s64", "ssss"},
      {"bfi.b32", "sssss"},
      {"fns.b32", "ssss"},
      {"szext.clamp.s32", "sss"},
      {"bmsk.clamp.b32", "sss"},
      {"prmt.b32.b4e", "ssss"},
      {"fma.rn.bf16x2", "ssss"},
      {"div.rz.f64", "sss"},
      {"ex2.approx.f32", "ss"},
      {"sin.approx.f32", "ss"},
      {"tanh.approx.f16x2", "ss"},
      {"rsqrt.approx.ftz.f64", "ss"},
      {"cvt.rzi.s32.f32", "ss"},
      {"cvt.rni.u64.f64", "ss"},
      {"cvt.rp.f16.f64", "ss"},
      {"cvt.rm.f64.s64", "ss"},
      {"cvt.rn.satfinite.e4m3x2.f32", "sss"},
      {"cvt.pack.sat.s4.s32.b32", "ssss"},
      {"set.lt.u32.f16x2", "sss"},
      {"mov.b64", "2s"},
  };
  for (const auto& [opcode, written] : instructions) {
    const Form form = Ok(Decode(opcode, written));
    const int words = BytesOf(form.operands[0].type) == 8 ? 2 : 1;
    for (int round = 0; round < 50; ++round) {
      Warp warp;
      for (size_t i = 0; i < form.operands.size(); ++i) {
        for (uint32_t& word : warp.registers[i]) {
          word = random() % 3 == 0 ? random()
                                   : kEdges[random() % std::size(kEdges)];
        }
      }
      Warp whole = warp;
      const auto before = warp.registers[0];
      warp.Run(form, kEvenLanes);
      whole.Run(form, kAllLanes);
      for (int i = 0; i < words * kWarpSize; ++i) {
        ASSERT_EQ(warp.registers[0][i],
                  i / words % 2 == 0 ? whole.registers[0][i] : before[i])
            << opcode;
      }
    }
  }
}

TEST(FloatAtomics, ExistOnlyWherePtxHasThem) {
  EXPECT_NE(FloatAtomic("max", Type::kBf16x2, true), nullptr);
  EXPECT_EQ(FloatAtomic("max", Type::kF32, true), nullptr);
  EXPECT_EQ(FloatAtomic("add", Type::kU32, true), nullptr);
  EXPECT_EQ(FloatAtomic("xor", Type::kF16, true), nullptr);
}

}  // namespace
}  // namespace sluice::sim::ptx
