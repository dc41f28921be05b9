// What reading a launch refuses. None of it needs the code to compile.

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "sluice/tests/support/testing.h"
#include "sluice/thunks/program.h"
#include "sluice/thunks/program_builder.h"

namespace sluice::test {
namespace {

absl::StatusOr<Program> ParseLaunch(std::string_view fields) {
  return Program::Parse(absl::StrCat(R"(
      format_version: 1
      modules { name: "m" cuda_source: "?" }
      allocations { name: "x" shape { type: "f32" dims: 4 } }
      allocations { name: "h" shape { type: "f32" } memory_space: PINNED_HOST }
      thunks { launch { module: "m" function: "f" )",
                                     fields, "} }"));
}

std::string ScalarText(std::string_view type, std::string_view value) {
  return absl::StrCat("arguments { scalar { type: '", type, "' value { ", value,
                      " } } }");
}

TEST(LaunchThunkTest, RefusesSizesBeyondCudas) {
  Ok(ParseLaunch("grid: [2147483647, 65535, 65535] block: [4, 4, 64]"));
  for (const auto& [fields, message] : {
           std::pair("grid: [1, 1, 1, 1]", "grid has 4 dimensions"),
           std::pair("grid: 0", "grid's size in x is 0"),
           std::pair("grid: [1, 65536]", "grid's size in y is 65536"),
           std::pair("block: [1, 1, 65]", "block's size in z is 65"),
           std::pair("block: [64, 32]", "2048 threads"),
           std::pair("shared_bytes: -1", "shared_bytes is -1"),
           std::pair("shared_bytes: 262145", "shared_bytes is 262145"),
           std::pair("cost: nan", "cost is nan"),
       }) {
    EXPECT_TRUE(Fails(ParseLaunch(fields), kInvalid, message));
  }
}

TEST(LaunchThunkTest, AScalarMustFitItsType) {
  for (const auto& [type, value] :
       {std::pair("s8", "integer: -128"), std::pair("s8", "integer: 127"),
        std::pair("u32", "integer: 4294967295"),
        std::pair("u64", "integer: -1"), std::pair("f32", "real: -inf"),
        std::pair("f16", "real: 65504"), std::pair("bf16", "real: 1e30"),
        std::pair("f64", "integer: 3")}) {
    Ok(ParseLaunch(ScalarText(type, value)));
  }
  for (const auto& [type, value, message] : {
           std::tuple("s8", "integer: 128", "argument 0: 128 is out of"),
           std::tuple("s8", "integer: -129", "out of the range of s8"),
           std::tuple("u16", "integer: -1", "out of the range of u16"),
           std::tuple("pred", "integer: 2", "out of the range of pred"),
           std::tuple("f32", "real: 1e300", "out of the range of f32"),
           std::tuple("s32", "real: 1", "needs an integer"),
           std::tuple("f16", "real: 65520", "out of the range of f16"),
           std::tuple("f8e5m2", "real: 1", "not f8e5m2"),
       }) {
    EXPECT_TRUE(Fails(ParseLaunch(ScalarText(type, value)), kInvalid, message));
  }
}

TEST(LaunchThunkTest, RefusesArgumentsThatCannotBePassed) {
  EXPECT_TRUE(Fails(ParseLaunch("arguments {}"), kInvalid, "neither a slice"));
  EXPECT_TRUE(Fails(ParseLaunch("arguments { output { allocation: 'h' } }"),
                    kInvalid, "device"));
  std::string many;
  for (int i = 0; i < 257; ++i) many += ScalarText("s32", "integer: 0");
  EXPECT_TRUE(Fails(ParseLaunch(many), kInvalid, "257 arguments"));
}

TEST(LaunchThunkTest, AnOutputOverlapsAnInputOnlyExactlyAndInPlace) {
  const std::string output = "arguments { output { allocation: 'x' } }";
  const std::string whole = output + "arguments { input { allocation: 'x' } }";
  EXPECT_TRUE(Fails(ParseLaunch(whole), kInvalid, "not in_place"));
  Ok(ParseLaunch(whole + "in_place: true"));
  EXPECT_TRUE(Fails(ParseLaunch(output + R"(in_place: true
      arguments { input { allocation: 'x' shape { type: 'f32' } } })"),
                    kInvalid, "equal or apart"));
  EXPECT_TRUE(Fails(ParseLaunch(output + output), kInvalid, "overlap"));
}

TEST(LaunchThunkTest, TheBuilderRefusesTwoFormsOfAKindAndAForeignModule) {
  const auto build = [](const KernelCode& code) {
    ProgramBuilder b("forms");
    b.AddModule(code);
    return b.Build();
  };
  EXPECT_TRUE(
      Fails(build({.ptx = "a", .cuda_source = "b"}), kInvalid, "one GPU form"));
  EXPECT_TRUE(Fails(build({.cpp_source = "a", .library = "b"}), kInvalid,
                    "one host form"));
  EXPECT_TRUE(Fails(build({}), kInvalid, "no code"));

  ProgramBuilder first("first");
  ProgramBuilder second("second");
  second.AddModule({.ptx = "a"});
  second.Launch(first.AddModule({.ptx = "a"}), "f", {});
  EXPECT_TRUE(Fails(second.Build(), kInvalid, "not from this builder"));
}

}  // namespace
}  // namespace sluice::test
