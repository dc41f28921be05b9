// `--plugin`, and the comparisons that only a wayward plugin can fail.

#include <cstdlib>
#include <filesystem>
#include <limits>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "sluice/tests/cli/command_test.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class PluginTest : public CommandTest {
 protected:
  static constexpr const char* kRun =
      "run p.txtpb --plugin plugin.so --input x=x.npy --output-dir out";
  static constexpr const char* kCheck =
      "check p.txtpb --plugin plugin.so --input x=x.npy";

  PluginTest() {
    environment["SLUICE_BACKEND"] = "cpu";
    WriteArray("x.npy", {4}, {1, 2, 3, 4});
  }
};

TEST_F(PluginTest, ItsKernelsAndHostFunctionsRun) {
  for (const char* backend : {"cpu", "sim"}) {
    environment["SLUICE_BACKEND"] = backend;
    WriteVectorProgram("p.txtpb", KernelThunk("square"));
    ASSERT_EQ(Sluice(kRun).err, "");
    EXPECT_THAT(ReadFloats("out/y.npy"), ElementsAre(1, 4, 9, 16));
    WriteVectorProgram("p.txtpb", HostThunks("negate"));
    ASSERT_EQ(Sluice(kRun).err, "");
    EXPECT_THAT(ReadFloats("out/y.npy"), ElementsAre(-1, -2, -3, -4));
  }
}

TEST_F(PluginTest, AKernelWithBothFormsIsCompared) {
  WriteVectorProgram("p.txtpb", KernelThunk("square"));
  const Outcome outcome = Sluice(kCheck);
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, HasSubstr("values match the CPU"));
}

TEST_F(PluginTest, AGpuOnlyKernelIsNamedAndNotCompared) {
  const std::string never_launched = KernelThunk("tanh") + R"(
      thunks { loop { trip_count: 0 body { kernel { name: "gpu_square"
        inputs { allocation: "x" } outputs { allocation: "y" } } } } })";
  for (const std::string& thunks :
       {KernelThunk("gpu_square"), never_launched}) {
    WriteVectorProgram("p.txtpb", thunks);
    const Outcome outcome = Sluice(kCheck);
    EXPECT_EQ(outcome.exit_code, 0);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("kernel 'gpu_square'"),
                                   HasSubstr("has no host form"),
                                   HasSubstr("values were not compared"),
                                   Not(HasSubstr("values match"))));
  }
}

TEST_F(PluginTest, AGpuOnlyKernelsDeclaredAccessesAreChecked) {
  WriteVectorProgram("p.txtpb", KernelThunk("gpu_square") + R"(
      thunks { stream: 1 memset { destination { allocation: "y" } } })");
  const Outcome outcome = Sluice(kCheck);
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("race: "));
}

TEST_F(PluginTest, AGpuOnlyKernelGivesNoResultsWithoutAGpu) {
  WriteVectorProgram("p.txtpb", KernelThunk("gpu_square"));
  ExpectError(2, kRun, {"p.txtpb", "'gpu_square'", "no host form"});
  environment["SLUICE_BACKEND"] = "sim";
  ExpectError(1, kRun, {"p.txtpb", "'square'", "neither PTX", "host form"});
}

TEST_F(PluginTest, ACheckSaysWhereAHostFormStoodIn) {
  WriteVectorProgram("p.txtpb", KernelThunk("host_square"));
  const Outcome outcome = Sluice(kCheck);
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("the device code of kernel 'square' never ran"),
                    HasSubstr("values match")));
}

TEST_F(PluginTest, AKernelWithOnlyPtxRunsOnTheSimulator) {
  WriteVectorProgram("p.txtpb", KernelThunk("ptx_square"));
  environment["SLUICE_BACKEND"] = "sim";
  ASSERT_EQ(Sluice(kRun).err, "");
  EXPECT_THAT(ReadFloats("out/y.npy"), ElementsAre(1, 4, 9, 16));
  EXPECT_THAT(Sluice(kCheck).out, AllOf(HasSubstr("values were not compared"),
                                        Not(HasSubstr("never ran"))));
}

TEST_F(PluginTest, DifferentValuesAreAMismatch) {
  WriteVectorProgram("p.txtpb", HostThunks("drift"));
  const Outcome outcome = Sluice(kCheck);
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out,
              HasSubstr("mismatch: result 'y': it differs in 4 of 4 values; at "
                        "[0] it is 2 on the simulator and 3 on the CPU"));
}

TEST_F(PluginTest, RoundingAndNanAreNoMismatch) {
  using Limits = std::numeric_limits<float>;
  WriteVectorProgram("p.txtpb", HostThunks("drift"));
  WriteArray("x.npy", {4},
             {1e7, -1e7, Limits::quiet_NaN(), Limits::infinity()});
  const Outcome outcome = Sluice(kCheck);
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr("values match the CPU"));
}

TEST_F(PluginTest, WhatIsSentIsComparedAndGeneratedInputsRepeat) {
  WriteVectorProgram("p.txtpb", HostThunks("drift") + R"(
      thunks { send { channel_id: 9 slice { allocation: "y" } } }
      thunks { send_done { channel_id: 9 } }
      thunks { memset { destination { allocation: "y" } } })");
  const Outcome outcome = Sluice("check p.txtpb --plugin plugin.so");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("mismatch: send 1 on channel 9"),
                                 HasSubstr("1 finding")));
  EXPECT_EQ(Sluice("check p.txtpb --plugin plugin.so").out, outcome.out);
}

TEST_F(PluginTest, AFailingHostFunctionLeavesNoOutput) {
  WriteVectorProgram("p.txtpb", HostThunks("refuse"));
  ExpectError(1, kRun, {"p.txtpb", "the function refused"});
  ExpectError(2, kCheck, {"p.txtpb", "the function refused"});
}

TEST_F(PluginTest, APluginForAnotherReleaseIsRefused) {
  WriteVectorProgram("p.txtpb", KernelThunk("square"));
  const std::string ours(absl::StripSuffix(
      absl::StripPrefix(Sluice("--version").out, "sluice "), "\n"));
  const std::string theirs = "9" + ours.substr(1);
  const std::string plugin = Read("plugin.so");
  const std::string other = absl::StrReplaceAll(
      plugin, {{"for release " + ours, "for release " + theirs}});
  Write("other.so", other);
  // Another release may have functions that this one lacks.
  Write("unloadable.so",
        absl::StrReplaceAll(other, {{"Registry", "Register"}}));
  Write("unstamped.so",
        absl::StrReplaceAll(plugin, {{"for release", "for nothing"}}));
  for (const std::string command :
       {"run p.txtpb --input x=x.npy --output-dir out --plugin ",
        "check p.txtpb --plugin "}) {
    for (const std::string file : {"other.so", "unloadable.so"}) {
      ExpectError(2, command + file,
                  {"plugin '" + file + "'", "built for Sluice " + theirs,
                   "this is Sluice " + ours});
    }
    ExpectError(2, command + "unstamped.so",
                {"plugin 'unstamped.so'", "built for an unknown release"});
  }
}

TEST_F(PluginTest, ABadPluginIsNamed) {
  WriteVectorProgram("p.txtpb", KernelThunk("tanh"));
  std::filesystem::copy_file(std::getenv("STUB_DRIVER"), Path("other.so"));
  for (const std::string command : {kRun, kCheck}) {
    ExpectError(2, command + " --plugin absent.so",
                {"plugin 'absent.so'", "No such file"});
    ExpectError(2, command + " --plugin x.npy", {"plugin 'x.npy'", "ELF"});
    ExpectError(2, command + " --plugin other.so",
                {"plugin 'other.so'", "does not export SluiceRegisterPlugin"});
    ExpectError(2, command + " --plugin plugin.so",
                {"plugin 'plugin.so'", "'square' is already registered"});
  }
}

}  // namespace
}  // namespace sluice
