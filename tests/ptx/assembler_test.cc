// NVIDIA's assembler must accept every kernel, or its cases could not run on a
// GPU and would prove nothing on the simulator.

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/substitute.h"
#include "sluice/tests/ptx/cases.h"
#include "sluice/tests/ptx/harness.h"

namespace sluice::test::ptx {
namespace {

bool Assembles(const Sheet& sheet) {
  const std::string path = testing::TempDir() + "/" + sheet.name;
  std::ofstream(path + ".ptx") << PtxOf(sheet);
  const std::string command =
      absl::Substitute("'$0' --cubin -arch=sm_$1 '$2.ptx' -o '$2.cubin'",
                       std::getenv("NVCC"), sheet.target, path);
  // NOLINTNEXTLINE(bugprone-command-processor, concurrency-mt-unsafe)
  return std::system(command.c_str()) == 0;
}

TEST(Assembler, AcceptsEverySheet) {
  for (const Sheet& sheet : AllSheets()) {
    EXPECT_TRUE(Assembles(sheet)) << sheet.name;
  }
}

TEST(Assembler, RefusesAnInstructionThatItsTargetLacks) {
  EXPECT_FALSE(
      Assembles(TableSheet("early", 75, "add.u16x2 x, a, a;\n  1 -> 2")));
}

}  // namespace

}  // namespace sluice::test::ptx
