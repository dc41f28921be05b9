// When work runs: schedules, hardware queues and gates.

#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/tests/test_rig.h"

namespace sluice::sim {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

SLUICE_TEST_EVERY_SCHEDULE(ScheduleTest);

// Enqueues a, b, c and d on alternating streams, and finishes them backwards.
std::string Interleaving(const SimulatorOptions& options) {
  Rig rig(options);
  rig.Mark(rig.compute, 'a');
  rig.Mark(rig.upload, 'b');
  rig.Mark(rig.compute, 'c');
  rig.Mark(rig.upload, 'd');
  rig.Finish(rig.upload);
  rig.Finish(rig.compute);
  return rig.ran;
}

TEST_P(ScheduleTest, UploadComputeDownloadIsCleanAndRight) {
  Rig rig(Options());
  int32_t* host = rig.Pin();
  ASSERT_TRUE(rig.notes->OnHostAccess("fill", {Writes(host)}).ok());
  std::fill_n(host, kCount, 41);
  int32_t* x = rig.Allocate(rig.upload);
  rig.Upload(rig.upload, x, host);
  rig.Wait(rig.compute, rig.upload);
  rig.Increment(rig.compute, x, x);
  rig.Wait(rig.download, rig.compute);
  rig.Download(rig.download, host, x);
  rig.Free(x, rig.download);
  CUevent done = rig.Record(rig.download);

  ASSERT_EQ(rig.Poll(done), CUDA_SUCCESS);
  ASSERT_TRUE(rig.notes->OnHostAccess("use", {Reads(host)}).ok());
  EXPECT_EQ(std::count(host, host + kCount, 42), kCount);
  EXPECT_EQ(rig.cu.mem_free_host(host), CUDA_SUCCESS);
  EXPECT_EQ(rig.cu.event_destroy(done), CUDA_SUCCESS);
  rig.ShutDown();
  EXPECT_EQ(rig.Report(), "");
}

TEST_P(ScheduleTest, PollingFinishesWorkDespiteOtherCalls) {
  Rig rig(Options());
  CUevent event = rig.Record(rig.compute);
  int polls = 0;
  while (rig.cu.event_query(event) == CUDA_ERROR_NOT_READY) {
    ASSERT_LT(++polls, 100);
    rig.Mark(rig.upload, 'x');
  }
}

TEST_P(ScheduleTest, SeedRepeatsItsSchedule) {
  EXPECT_EQ(Interleaving(Options()), Interleaving(Options()));
}

TEST(SchedulesTest, LazyRunsOnlyWhatIsAwaitedAndOnlyAfterSeveralPolls) {
  Rig rig;
  rig.Mark(rig.download, 'x');
  rig.Mark(rig.upload, 'a');
  rig.Wait(rig.compute, rig.upload);
  rig.Mark(rig.upload, 'x');
  rig.Mark(rig.compute, 'b');
  CUevent event = rig.Record(rig.compute);
  rig.Mark(rig.compute, 'x');
  for (int i = 0; i < 4; ++i)
    EXPECT_EQ(rig.cu.event_query(event), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(rig.ran, "");
  EXPECT_EQ(rig.cu.event_query(event), CUDA_SUCCESS);
  EXPECT_EQ(rig.ran, "ab");
}

TEST(SchedulesTest, EagerRunsInsideTheCall) {
  Rig rig({.schedule = Schedule::kEager});
  rig.Mark(rig.compute, 'a');
  EXPECT_EQ(rig.ran, "a");
}

TEST(SchedulesTest, SerialKeepsTheOrderEnqueued) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(Interleaving({.seed = seed, .schedule = Schedule::kSerial}),
              "abcd");
  }
}

TEST(SchedulesTest, RandomVariesButKeepsEachStreamInOrder) {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::string ran =
        Interleaving({.seed = seed, .schedule = Schedule::kRandom});
    EXPECT_LT(ran.find('a'), ran.find('c'));
    EXPECT_LT(ran.find('b'), ran.find('d'));
    seen.insert(ran);
  }
  EXPECT_GE(seen.size(), 4);
}

TEST(SchedulesTest, FullQueueMakesTheCallerWait) {
  Rig rig({.queue_depth = 2});
  for (const char label : {'a', 'b', 'c', 'd'}) rig.Mark(rig.compute, label);
  EXPECT_EQ(rig.ran, "ab");
}

SLUICE_TEST_EVERY_SCHEDULE(GateTest);

TEST_P(GateTest, HoldsLaterWorkAndItsWaitersButNothingElse) {
  Rig rig(Options());
  rig.Mark(rig.upload, 'a');
  CUevent before = rig.Record(rig.upload);
  Gate gate = rig.sim->CloseGate(0, "upload").value();
  rig.Mark(rig.upload, 'c');
  rig.Wait(rig.compute, rig.upload);
  rig.Mark(rig.compute, 'd');
  CUevent waiter = rig.Record(rig.compute);
  EXPECT_EQ(rig.Poll(before), CUDA_SUCCESS);
  rig.Mark(rig.download, 'b');

  EXPECT_EQ(rig.Poll(rig.Record(rig.download)), CUDA_SUCCESS);
  EXPECT_EQ(rig.Poll(waiter), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(rig.ran, "ab");
  gate.Open();
  EXPECT_EQ(rig.Poll(waiter), CUDA_SUCCESS);
  EXPECT_EQ(rig.ran, "abcd");
}

TEST_P(GateTest, SynchroniseWaitsForTheGate) {
  Rig rig(Options());
  Gate gate = rig.sim->CloseGate(0, "compute").value();
  rig.Mark(rig.compute, 'a');
  std::atomic<bool> returned = false;
  std::thread waiter([&] {
    rig.cu.ctx_set_current(rig.devices[0].context);
    rig.Finish(rig.compute);
    returned = true;
  });
  while (rig.sim->call_count("cuStreamSynchronize") == 0)
    std::this_thread::yield();
  EXPECT_FALSE(returned);
  gate.Open();
  waiter.join();
  EXPECT_EQ(rig.ran, "a");
  EXPECT_EQ(rig.Report(), "");
}

TEST(GatesTest, FindingWakesAWaitingSynchronise) {
  Rig rig;
  const Gate gate = rig.sim->CloseGate(0, "compute").value();
  rig.Mark(rig.compute, 'a');
  std::thread waiter([&] {
    rig.cu.ctx_set_current(rig.devices[0].context);
    EXPECT_EQ(rig.cu.stream_synchronize(rig.compute), kFailed);
  });
  while (rig.sim->call_count("cuStreamSynchronize") == 0)
    std::this_thread::yield();
  rig.cu.event_query(rig.NewEvent());
  waiter.join();
}

TEST(GatesTest, EveryDrainBehindAGateIsAFinding) {
  using Drain = void (*)(Rig&);
  const std::pair<std::string, Drain> drains[] = {
      {"cuMemFreeHost", [](Rig& rig) { rig.cu.mem_free_host(rig.Pin()); }},
      {"cuModuleUnload",
       [](Rig& rig) { rig.cu.module_unload(rig.devices[0].module); }},
      {"cuStreamCreate",
       [](Rig& rig) {
         CUstream stream;
         rig.cu.stream_create(&stream, CU_STREAM_NON_BLOCKING);
       }},
      {"cuModuleLoadData",
       [](Rig& rig) {
         CUmodule module;
         rig.cu.module_load_data(&module, kFatbin);
       }},
      {"cuFuncLoad",
       [](Rig& rig) {
         Rig::Device& device = rig.devices[0];
         rig.cu.module_get_function(&device.function, device.module, "other");
         rig.cu.func_load(device.function);
       }},
      {"cuLaunchKernel",
       [](Rig& rig) {
         Rig::Device& device = rig.devices[0];
         rig.cu.module_get_function(&device.function, device.module, "other");
         rig.Mark(rig.upload, 'b');
       }},
      {"cuMemcpyHtoDAsync",
       [](Rig& rig) {
         const std::vector<int32_t> pageable(kCount);
         rig.Upload(rig.compute, rig.Allocate(rig.compute), pageable.data());
       }},
  };
  for (const auto& [name, drain] : drains) {
    Rig rig;
    const Gate gate = rig.sim->CloseGate(0, "compute").value();
    rig.Mark(rig.compute, 'a');
    drain(rig);
    EXPECT_THAT(rig.Report(), StartsWith("deadlock: " + name +
                                         " on host thread 1 may wait for "));
    EXPECT_THAT(rig.Report(),
                HasSubstr("open the gate on stream \"compute\" of device 0"));
    EXPECT_EQ(rig.ran, "");
  }
}

TEST(GatesTest, DrainIsFineWithNothingBehindTheGateOrOnAnotherDevice) {
  Rig rig({.device_count = 2});
  const Gate empty = rig.sim->CloseGate(0, "compute").value();
  const Gate elsewhere = rig.sim->CloseGate(1, "compute").value();
  rig.Bind(1);
  rig.Mark(rig.devices[1].compute, 'x');
  rig.Bind(0);
  rig.Mark(rig.upload, 'a');
  rig.NewStream("new");
  EXPECT_EQ(rig.ran, "a");
  EXPECT_EQ(rig.Report(), "");
}

TEST(GatesTest, OpensWhenDestroyedOrReplacedButNotWhenMoved) {
  Rig rig({.schedule = Schedule::kEager, .queue_depth = 1});
  CUstream mine = rig.NewStream("mine");
  {
    Gate kept;
    {
      Gate first = rig.sim->CloseGate(0, "mine").value();
      rig.Mark(mine, 'a');
      rig.Mark(mine, 'b');
      kept = std::move(first);
    }
    EXPECT_EQ(rig.ran, "");
    kept = rig.sim->CloseGate(0, "mine").value();
    rig.Mark(mine, 'c');
    EXPECT_EQ(rig.ran, "ab");
  }
  EXPECT_EQ(rig.ran, "abc");
}

TEST(GatesTest, UnknownStreamListsTheKnownOnes) {
  const Rig rig;
  EXPECT_EQ(rig.sim->CloseGate(0, "copy").status(),
            absl::NotFoundError("device 0 has no stream named \"copy\"; it has "
                                "compute, upload, download"));
  EXPECT_FALSE(rig.sim->CloseGate(7, "compute").ok());
}

}  // namespace
}  // namespace sluice::sim
