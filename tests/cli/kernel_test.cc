// What `sluice check` and `sluice profile` say about device code.

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "nlohmann/json.hpp"
#include "sluice/tests/cli/command_test.h"

namespace sluice {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

constexpr char kKernels[] = R"(#define KERNEL extern "C" __global__ void
KERNEL shifted(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x + 1]; }
KERNEL chatty(const float* x, float* y) { printf("hello\n"); y[threadIdx.x] = 1; }
KERNEL strided(const float* x, float* y) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  y[i] = x[i / 256 * 256 + i % 32 * 8 + i % 256 / 32];
}
KERNEL conflicted(const float* x, float* y) {
  __shared__ volatile float tile[32 * 32];
  tile[threadIdx.x * 32] = x[threadIdx.x];
  y[threadIdx.x] = tile[threadIdx.x * 32];
}
KERNEL forever(const float* x, float* y) {
  for (int i = 0;; ++i) *(volatile float*)y = i;
})";

class KernelTest : public CommandTest {
 protected:
  // A launch from "x" to "y", each with an element for each thread.
  void WriteLaunch(std::string_view kernel, int64_t blocks, int threads) const {
    WriteProgram("p.txtpb",
                 absl::Substitute(R"(
        allocations { name: "x" kind: PARAMETER shape { type: "f32" dims: $0 } }
        allocations { name: "y" kind: RESULT shape { type: "f32" dims: $0 } }
        results { name: "y" allocation: "y" }
        modules { name: "m" cuda_source: "$1" }
        thunks { name: "go" launch { module: "m" function: "$2"
          arguments { input { allocation: "x" } }
          arguments { output { allocation: "y" } } grid: $3 block: $4 } })",
                                  blocks * threads, absl::CEscape(kKernels),
                                  kernel, blocks, threads));
  }

  json Json(int exit_code, const std::string& arguments) const {
    const Outcome outcome = Sluice(arguments + " --json");
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome.out << outcome.err;
    return json::parse(outcome.out);
  }
};

TEST_F(KernelTest, AFindingNamesTheThreadAndTheLine) {
  WriteLaunch("shifted", 1, 4);
  json finding = Json(1, "check p.txtpb").at("findings").at(0);
  EXPECT_THAT(finding.at("message").get<std::string>(),
              AllOf(HasSubstr("\"shifted\""), HasSubstr("source.cu")));
  EXPECT_GT(finding.at("ptx_line"), 0);
  for (const char* key : {"message", "fix", "operation", "ptx_line"}) {
    EXPECT_EQ(finding.erase(key), 1);
  }
  EXPECT_EQ(finding, json::parse(R"({
      "kind": "out_of_range", "seed": 0, "buffer": "x", "begin": 16, "end": 20,
      "kernel": "shifted", "argument": 0, "block": [0, 0, 0],
      "thread": [3, 0, 0], "source_file": "source.cu", "source_line": 2})"));
}

TEST_F(KernelTest, WhatAKernelPrintsStaysOutOfTheJson) {
  environment["PATH"] = std::getenv("PATH");  // For the host's compiler.
  WriteLaunch("chatty", 1, 1);
  EXPECT_THAT(Sluice("check p.txtpb --no-compare").out,
              testing::StartsWith("hello\nvalues were not compared"));
  const json report = Json(0, "check p.txtpb");
  EXPECT_EQ(report.at("values_compared"), true) << report;
}

TEST_F(KernelTest, AnEndlessKernelIsStoppedAtTheLimit) {
  WriteLaunch("forever", 1, 1);
  const std::string arguments = " p.txtpb --max-instructions 5000";
  EXPECT_EQ(Json(1, "check" + arguments).at("findings").at(0).at("kind"),
            "limit");
  EXPECT_THAT(Json(1, "profile" + arguments).at("error").get<std::string>(),
              HasSubstr("limit: "));
}

TEST_F(KernelTest, WhatNeverRanIsNamed) {
  // The two conditionals share a name, and take different branches.
  const auto choose = [](int index, std::string_view kernel) {
    return absl::Substitute(R"(
        thunks { memset { destination { allocation: "i" } pattern: $0 } }
        thunks { name: "pick" conditional { selector { allocation: "i" }
          branches { $1 } branches {} } })",
                            index, KernelThunk(kernel));
  };
  WriteVectorProgram(
      "p.txtpb",
      absl::StrCat(R"(allocations { name: "i" shape { type: "s32" } })",
                   choose(1, "exp"), choose(0, "tanh"), R"(
        thunks { name: "again" while_loop { predicate { allocation: "i" }
          body { sequence { )",
                   KernelThunk("tanh"), "} } } }"));
  EXPECT_THAT(Sluice("check p.txtpb --seeds 1").out,
              AllOf(HasSubstr("branch 0 of 'pick' never ran\n"),
                    EndsWith("CPU), but 2 branches and 1 kernel never ran\n")));
  EXPECT_EQ(Json(0, "check p.txtpb --seeds 1").at("never_ran"), json::parse(R"({
      "branches": ["branch 0 of 'pick'", "the body of loop 'again'"],
      "kernels": ["exp"], "notes": []})"));
}

TEST_F(KernelTest, AProfileCountsSectorsAndScalesASample) {
  for (const int64_t blocks : {2, 1 << 15}) {
    WriteLaunch("strided", blocks, 256);
    const json profile = Json(0, "profile p.txtpb");
    const json& launch = profile.at("launches").at(0);
    // Each load of a warp touches 32 sectors, and each store 4.
    EXPECT_EQ(profile.at("sector_bytes"), blocks * 8 * (32 + 4) * 32);
    EXPECT_EQ(launch.at("store_sector_bytes"), blocks * 1024);
    EXPECT_EQ(launch.at("operand_bytes"), blocks * 2048);
    EXPECT_EQ(profile.at("sampled"), blocks > 2);
    EXPECT_EQ(launch.at("blocks_run") < blocks, blocks > 2);
    EXPECT_EQ(launch.at("multiprocessors"), blocks > 2 ? 132 : 2);
    EXPECT_DOUBLE_EQ(launch.at("fill"), blocks > 2 ? 1 : 2.0 / (132 * 8));
  }
}

TEST_F(KernelTest, AProfileCountsBankConflicts) {
  WriteLaunch("conflicted", 1, 32);
  EXPECT_EQ(
      Json(0, "profile p.txtpb").at("launches").at(0).at("bank_conflicts"),
      2 * 31);
  EXPECT_THAT(Sluice("profile p.txtpb").out,
              AllOf(testing::ContainsRegex("go +conflicted +1 +32 +1 +<1% "),
                    EndsWith("256 sector bytes for 256 operand bytes\n")));
}

TEST_F(KernelTest, AnOddNameKeepsAProfilesTableInLine) {
  WriteProgram("p.txtpb", R"(
      modules { name: "m" cuda_source: 'extern "C" __global__ void f() {}' }
      thunks { name: "größe\n" launch { module: "m" function: "f" } })");
  EXPECT_THAT(Sluice("profile p.txtpb").out,
              AllOf(testing::StartsWith("thunk      kernel"),
                    HasSubstr("\ngröße\\x0a  f ")));
}

TEST_F(KernelTest, AProfileHasCubsLaunchesAndListsProducts) {
  WriteProgram("p.txtpb", R"(
      allocations { name: "x" kind: PARAMETER shape { type: "f32" dims: 65536 } }
      allocations { name: "y" kind: RESULT shape { type: "f32" } }
      allocations { name: "s" shape { type: "u8" dims: 524288 } }
      results { name: "y" allocation: "y" }
      thunks { reduce { input { allocation: "x" } output { allocation: "y" }
                        scratch { allocation: "s" } } })");
  const json sum = Json(0, "profile p.txtpb");
  std::vector<std::string> kernels;
  for (const json& each : sum.at("launches"))
    kernels.push_back(each.at("kernel"));
  EXPECT_THAT(kernels, ElementsAre("DeviceReduceKernel",
                                   "DeviceReduceSingleTileKernel"));
  EXPECT_EQ(sum.at("operand_bytes"), 65536 * 4 + 4);
  EXPECT_GE(sum.at("sector_bytes"), 65536 * 4);

  const json product = Json(0, "profile offload_matmul.txtpb");
  EXPECT_EQ(product.at("not_counted").at(0).at("kernel"), "cublasLtMatmul");
  EXPECT_EQ(product.at("sector_bytes"), 3 * 256 * 256 * 4);
}

TEST_F(KernelTest, AProfileEndsAnEndlessLoopAndRefusesBadInput) {
  WriteProgram("p.txtpb", R"(
      allocations { name: "n" kind: PARAMETER shape { type: "s32" } }
      thunks { while_loop { predicate { allocation: "n" } } })");
  EXPECT_EQ(Json(0, "profile p.txtpb --max-steps 50").at("status"), "stopped");
  EXPECT_EQ(Json(2, "profile absent.txtpb").at("status"), "error");
  EXPECT_THAT(
      Json(1, "profile missing_wait.txtpb").at("error").get<std::string>(),
      HasSubstr("race: "));
}

}  // namespace
}  // namespace sluice
