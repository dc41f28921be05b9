// Runs every sheet of cases, on the simulator or on a GPU.

#include <gtest/gtest.h>

#include <iostream>
#include <string>

#include "sluice/gpu/gpu_device.h"
#include "sluice/tests/conformance/fixture.h"
#include "sluice/tests/ptx/cases.h"
#include "sluice/tests/ptx/harness.h"

namespace sluice::test::ptx {
namespace {

SLUICE_CONFORMANCE_SUITE(Instructions);

TEST_P(Instructions, GiveWhatTheManualSays) {
  if (client_->backend() == BackendKind::kCpu) GTEST_SKIP() << "it runs no PTX";
  const int capability = static_cast<gpu::GpuDevice&>(device()).capability();
  for (const Sheet& sheet : AllSheets()) {
    if (!simulator_ && capability < sheet.target) {
      std::cout << "This GPU is too old for " << sheet.name << ".\n";
      continue;
    }
    SCOPED_TRACE(sheet.name);
    const absl::StatusOr<Results> results = ptx::Run(*client_, sheet);
    if (!results.ok()) {
      ADD_FAILURE() << results.status();
      continue;
    }
    const std::string mismatches = Mismatches(sheet, *results);
    EXPECT_TRUE(mismatches.empty()) << mismatches;
  }
}

}  // namespace

}  // namespace sluice::test::ptx
