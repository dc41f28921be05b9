// What `sluice show` prints.

#include <filesystem>

#include "absl/strings/str_format.h"
#include "sluice/tests/cli/command_test.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using ShowTest = CommandTest;

TEST_F(ShowTest, PrintsTheThunksTheMemoryAndThePeak) {
  const Outcome outcome = Sluice("show offload_matmul.txtpb");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(
      outcome.out,
      AllOf(HasSubstr("matrix product; reads a f32[256,256], b f32[256,256]"),
            HasSubstr("device memory: peak 1310720 bytes\n"),
            HasSubstr("262144  parameter  a f32[256,256]\n"),
            HasSubstr("returned as out\n")));
}

// The loop carries one value and keeps another alive. The first bytes are used
// twice, and only their second value is alive at the peak.
TEST_F(ShowTest, ListsTheValuesThatAreAliveAtThePeak) {
  const auto at = [](int offset, int size) {
    return absl::StrFormat(
        R"({ allocation: "t" offset: %d shape { type: "u8" dims: %d } })",
        offset, size);
  };
  WriteProgram("p.txtpb", absl::StrFormat(R"(
    allocations { name: "t" shape { type: "u8" dims: 1000 } }
    thunks { name: "dead" memset { destination %1$s } }
    thunks { name: "kept" memset { destination %2$s } }
    thunks { name: "zeros" memset { destination %3$s } }
    thunks { loop { trip_count: 3
      body { name: "early" copy { source %3$s destination %4$s } }
      body { name: "state" copy { source %2$s destination %3$s } }
      body { name: "late" memset { destination %5$s } } } })",
                                          at(0, 250), at(0, 100), at(100, 100),
                                          at(200, 100), at(200, 300)));
  EXPECT_THAT(Sluice("show p.txtpb").out, testing::EndsWith(R"(during 'late':
           300  u8[300] from 'late'
           100  u8[100] from 'kept'
           100  u8[100] from 'state'
)"));
}

TEST_F(ShowTest, DrawsOnlyRealDependenciesAndKeepsNamesText) {
  WriteVectorProgram("p.txtpb", R"(
    allocations { name: "t" shape { type: "f32" dims: 4 } }
    thunks { name: "a\"]; evil\\\033[2J" memset { destination { allocation: "t" } } }
    thunks { memset { destination { allocation: "y" } } }
    thunks { loop { trip_count: 2 body { copy { source { allocation: "t" } destination { allocation: "y" } } } } })");
  EXPECT_THAT(
      Sluice("show p.txtpb --dot").out,
      AllOf(HasSubstr(R"(t0 [label="a\"]\nevil\\\\x1b[2J: memset)"),
            HasSubstr("t0 -> t2;"), HasSubstr("t1 -> t2 [style=dashed];"),
            HasSubstr("subgraph cluster_2_0"), Not(HasSubstr("t0 -> t1"))));
  EXPECT_THAT(Sluice("show p.txtpb").out, Not(HasSubstr("\033")));
}

TEST_F(ShowTest, NeitherCompilesNorLoadsTheProgramsCode) {
  WriteVectorProgram("p.txtpb", R"(
    modules { name: "m" cuda_source: "#error no" library: "missing.so" }
    thunks { launch { module: "m" function: "f" arguments { output { allocation: "y" } } } })");
  EXPECT_EQ(Sluice("show p.txtpb").exit_code, 0);
  ExpectError(2, "show missing.txtpb", {"missing.txtpb"});
}

TEST_F(ShowTest, PathsAreRelativeToWhereBazelWasRun) {
  std::filesystem::create_directory(Path("elsewhere"));
  WriteProgram("elsewhere/p.txtpb", "");
  environment["BUILD_WORKING_DIRECTORY"] = Path("elsewhere");
  EXPECT_THAT(Sluice("show p.txtpb").out, HasSubstr("program test"));
}

}  // namespace
}  // namespace sluice
