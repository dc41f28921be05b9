// Injected faults, and the counting of calls.

#include <cuda.h>

#include <cstdint>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/tests/test_rig.h"

namespace sluice::sim {
namespace {

using ::testing::Each;

TEST(CallCountTest, CountsDriverCallsButNotAnnotationsOrErrorText) {
  Rig rig;
  const int64_t before = rig.sim->call_count();
  rig.sim->InjectFault(3, Fault::kOutOfMemory);
  rig.Record(rig.compute);
  rig.notes->NameWork("work");
  const char* name = nullptr;
  EXPECT_EQ(rig.cu.get_error_name(CUDA_ERROR_NOT_READY, &name), CUDA_SUCCESS);
  EXPECT_STREQ(name, "CUDA_ERROR_NOT_READY");
  EXPECT_EQ(rig.sim->call_count(), before + 2);
  EXPECT_EQ(rig.sim->call_count("cuEventCreate"), 1);
  EXPECT_EQ(rig.sim->call_count("cuNoSuchCall"), 0);
  EXPECT_FALSE(rig.sim->fault_fired());
}

TEST(FaultTest, KthCallFailsAndDoesNothingElse) {
  Rig rig;
  int32_t* x = rig.Allocate(rig.compute);
  rig.sim->InjectFault(2, Fault::kLaunchFailure);
  EXPECT_EQ(rig.Fill(rig.compute, x, 1), CUDA_SUCCESS);
  EXPECT_EQ(rig.Increment(rig.compute, x, x),
            CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  EXPECT_TRUE(rig.sim->fault_fired());
  EXPECT_THAT(rig.Values(rig.compute, x), Each(1));
  EXPECT_EQ(rig.notes->ExplainError(), "");
}

TEST(FaultTest, FailedCleanupCanBeRetried) {
  Rig rig;
  CUevent event = rig.NewEvent();
  rig.sim->InjectFault("cuEventDestroy", Fault::kOutOfMemory);
  rig.sim->InjectFault("cuEventDestroy", Fault::kOutOfMemory);
  EXPECT_EQ(rig.cu.event_record(event, rig.compute), CUDA_SUCCESS);
  EXPECT_EQ(rig.cu.event_destroy(event), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(rig.cu.event_destroy(event), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(rig.cu.event_destroy(event), CUDA_SUCCESS);
  rig.ShutDown();
  EXPECT_EQ(rig.Report(), "");
}

SLUICE_TEST_EVERY_SCHEDULE(StickyFaultTest);

TEST_P(StickyFaultTest, WorkBehindItNeverFinishesAndCleanupIsClean) {
  Rig rig(Options());
  int32_t* x = rig.Allocate(rig.compute);
  int32_t* host = rig.Pin();
  CUevent event = rig.Record(rig.compute);
  rig.Finish(rig.compute);
  rig.sim->InjectFault("cuMemsetD32Async", Fault::kSticky);
  ASSERT_EQ(rig.Fill(rig.compute, x, 1), CUDA_SUCCESS);
  rig.Download(rig.compute, host, x);
  if (rig.cu.event_record(event, rig.compute) == CUDA_SUCCESS) {
    EXPECT_EQ(rig.Poll(event), kFailed);
  }
  EXPECT_EQ(rig.cu.stream_synchronize(rig.compute), kFailed);
  EXPECT_EQ(rig.Mark(rig.upload, 'a'), kFailed);
  EXPECT_EQ(host[0], -1);

  rig.Free(x, rig.upload);
  EXPECT_EQ(rig.cu.mem_free_host(host), CUDA_SUCCESS);
  EXPECT_EQ(rig.cu.event_destroy(event), CUDA_SUCCESS);
  rig.ShutDown();
  EXPECT_EQ(rig.Report(), "");
}

TEST(FaultTest, StickyFaultSurfacesAtASeededLaterCall) {
  std::set<int> delays;
  for (uint64_t seed = 0; seed < 32; ++seed) {
    Rig rig({.seed = seed});
    rig.sim->InjectFault(1, Fault::kSticky);
    int successes = 0;
    while (rig.Mark(rig.compute, 'a') == CUDA_SUCCESS)
      ASSERT_LE(++successes, 8);
    EXPECT_GE(successes, 1);
    EXPECT_EQ(rig.ran, "");
    delays.insert(successes);
  }
  EXPECT_GE(delays.size(), 4);
}

TEST(FaultTest, StickyFaultSurfacesAtASynchroniseAndStopsEarlierWork) {
  Rig rig;
  rig.Mark(rig.upload, 'a');
  CUevent earlier = rig.Record(rig.upload);
  rig.sim->InjectFault(1, Fault::kSticky);
  rig.Mark(rig.compute, 'b');
  EXPECT_EQ(rig.cu.stream_synchronize(rig.compute), kFailed);
  EXPECT_EQ(rig.Poll(earlier), kFailed);
  EXPECT_EQ(rig.ran, "");
}

}  // namespace
}  // namespace sluice::sim
