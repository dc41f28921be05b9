// The rules of the driver's calls, and the life of a simulator.

#include <cuda.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/driver/driver.h"
#include "sluice/gpu/sim/calls/slots.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/tests/test_rig.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(EntryPointTest, HonoursNamesAndVersions) {
  const auto machine = CreateMachineInSlot({}).value();
  const auto get = ProcAddressOf(*machine);
  void* address = &address;
  CUdriverProcAddressQueryResult status{};

  EXPECT_EQ(get("cuNoSuchCall", &address, 13000, 0, &status), CUDA_SUCCESS);
  EXPECT_EQ(address, nullptr);
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  EXPECT_EQ(get("cuEventDestroy_v2", &address, 4000, 0, nullptr), CUDA_SUCCESS);
  EXPECT_EQ(address, nullptr);
  EXPECT_EQ(get("cuFuncLoad", &address, 12030, 0, &status), CUDA_SUCCESS);
  EXPECT_EQ(address, nullptr);
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  EXPECT_EQ(get("cuFuncLoad", &address, 13000, 0, &status), CUDA_SUCCESS);
  EXPECT_NE(address, nullptr);
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_SUCCESS);
  EXPECT_EQ(get("cuFuncLoad", &address, 13010, 0, &status),
            CUDA_ERROR_INVALID_VALUE);
}

TEST(EntryPointTest, OldDriverIsRefusedByVersion) {
  const auto sim = Simulator::Create({.driver_version = 12020}).value();
  EXPECT_THAT(sim->MakeDriver().status().message(),
              HasSubstr("supports CUDA 12.2"));
}

TEST(DeviceTest, AnswersFromTheOptionsOnceInitialised) {
  const gpu::Driver cu = Simulator::Create({.device_count = 3,
                                            .device_memory_bytes = 4096,
                                            .compute_capability = 86})
                             .value()
                             ->MakeDriver()
                             .value();
  int value = 0;
  EXPECT_EQ(cu.device_get_count(&value), CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(cu.init(1), CUDA_ERROR_INVALID_VALUE);
  ASSERT_EQ(cu.init(0), CUDA_SUCCESS);
  cu.device_get_count(&value);
  EXPECT_EQ(value, 3);
  cu.device_get_attribute(&value, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                          2);
  EXPECT_EQ(value, 6);
  size_t bytes = 0;
  cu.device_total_mem(&bytes, 0);
  EXPECT_EQ(bytes, 4096);
  std::array<char, 4> name{};
  cu.device_get_name(name.data(), name.size(), 0);
  EXPECT_STREQ(name.data(), "Sim");
  EXPECT_EQ(cu.device_get(&value, 3), CUDA_ERROR_INVALID_DEVICE);
}

TEST(DeviceTest, NoDeviceFailsInit) {
  const gpu::Driver cu =
      Simulator::Create({.device_count = 0}).value()->MakeDriver().value();
  EXPECT_THAT(cu.ToStatus(cu.init(0), "cuInit").message(),
              HasSubstr("CUDA_ERROR_NO_DEVICE"));
}

TEST(ContextTest, IsPerThreadAndRetainingDoesNotBind) {
  Rig rig;
  std::thread([&] {
    CUcontext context = nullptr;
    CUevent event = nullptr;
    ASSERT_EQ(rig.cu.primary_ctx_retain(&context, 0), CUDA_SUCCESS);
    EXPECT_EQ(rig.cu.event_create(&event, 0), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(rig.Mark(rig.compute, 'a'), CUDA_ERROR_INVALID_CONTEXT);
    rig.cu.ctx_set_current(context);
    EXPECT_EQ(rig.cu.event_create(&event, 0), CUDA_SUCCESS);
    rig.cu.ctx_set_current(nullptr);
    EXPECT_EQ(rig.cu.event_destroy(event), CUDA_ERROR_INVALID_CONTEXT);
  }).join();
  EXPECT_EQ(rig.Mark(rig.compute, 'a'), CUDA_SUCCESS);
}

TEST(ContextTest, LastReleaseResetsItButLeavesItBound) {
  Rig rig;
  CUcontext context = nullptr;
  rig.cu.primary_ctx_retain(&context, 0);
  rig.ShutDown();
  EXPECT_EQ(rig.cu.event_destroy(rig.NewEvent()), CUDA_SUCCESS);
  ASSERT_EQ(rig.cu.primary_ctx_release(0), CUDA_SUCCESS);

  CUcontext current = nullptr;
  rig.cu.ctx_get_current(&current);
  EXPECT_EQ(current, context);
  CUevent event = nullptr;
  EXPECT_EQ(rig.cu.event_create(&event, 0), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_EQ(rig.cu.primary_ctx_release(0), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_EQ(rig.Report(), "");
}

SLUICE_TEST_EVERY_SCHEDULE(TwoDeviceTest);

TEST_P(TwoDeviceTest, WaitsAndCopiesCrossContextsButRecordsAndLaunchesDoNot) {
  Rig rig(Options(2));
  int32_t* here = rig.Allocate(rig.compute);
  rig.Fill(rig.compute, here, 7);
  CUevent filled = rig.Record(rig.compute);
  CUstream far = rig.devices[1].compute;
  EXPECT_EQ(rig.cu.event_record(filled, far), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(rig.Mark(far, 'a'), CUDA_ERROR_INVALID_HANDLE);

  rig.Bind(1);
  EXPECT_EQ(rig.cu.module_unload(rig.devices[0].module),
            CUDA_ERROR_INVALID_CONTEXT);
  int32_t* there = rig.Allocate(far);
  const auto copy = [&](int to, int from) {
    return rig.cu.memcpy_peer_async(Address(there), rig.devices[to].context,
                                    Address(here), rig.devices[from].context,
                                    kBytes, far);
  };
  EXPECT_EQ(rig.cu.stream_wait_event(far, filled, 0), CUDA_SUCCESS);
  EXPECT_EQ(copy(0, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(copy(1, 0), CUDA_SUCCESS);
  EXPECT_THAT(rig.Values(far, there), Each(7));
  EXPECT_EQ(rig.Report(), "");
}

TEST(EventTest, WaitBindsToTheRecordCurrentAtTheCall) {
  Rig rig;
  rig.Mark(rig.upload, 'a');
  CUevent event = rig.Record(rig.upload);
  rig.cu.stream_wait_event(rig.compute, event, 0);
  rig.Mark(rig.download, 'b');
  rig.cu.event_record(event, rig.download);
  rig.Finish(rig.compute);
  EXPECT_EQ(rig.ran, "a");
  EXPECT_EQ(rig.Poll(event), CUDA_SUCCESS);
  EXPECT_EQ(rig.ran, "ab");
}

TEST(EventTest, ElapsedTimeNeedsTwoTimedEventsThatHaveCompleted) {
  Rig rig;
  CUevent early = nullptr;
  CUevent late = nullptr;
  rig.cu.event_create(&early, CU_EVENT_DEFAULT);
  rig.cu.event_create(&late, CU_EVENT_DEFAULT);
  float time = 0;
  const auto between = [&](CUevent start, CUevent end) {
    return rig.cu.event_elapsed_time(&time, start, end);
  };
  rig.cu.event_record(early, rig.compute);
  EXPECT_EQ(between(early, late), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(between(early, rig.Record(rig.compute)), CUDA_ERROR_INVALID_HANDLE);
  rig.cu.event_record(late, rig.compute);
  EXPECT_EQ(between(early, late), CUDA_ERROR_NOT_READY);
  rig.Finish(rig.compute);
  EXPECT_EQ(between(early, late), CUDA_SUCCESS);
  const float forwards = std::exchange(time, 1);
  EXPECT_EQ(between(late, early), CUDA_SUCCESS);
  EXPECT_GE(forwards, 0);
  EXPECT_EQ(time, -forwards);
}

TEST(StreamTest, DestroyingBusyObjectsNeitherWaitsNorCancels) {
  Rig rig;
  rig.Mark(rig.upload, 'a');
  rig.Wait(rig.compute, rig.upload);
  ASSERT_EQ(rig.cu.stream_destroy(rig.upload), CUDA_SUCCESS);
  EXPECT_EQ(rig.ran, "");
  rig.Finish(rig.compute);
  EXPECT_EQ(rig.ran, "a");
}

TEST(ArgumentTest, BadValuesAreErrorsAndNotFindings) {
  Rig rig;
  CUstream stream = nullptr;
  CUevent event = nullptr;
  CUmodule module = nullptr;
  void* pinned = nullptr;
  int32_t* x = rig.Allocate(rig.compute);
  cuuint64_t one = 1;
  EXPECT_THAT(
      (std::array{
          rig.cu.stream_create(&stream, 2),
          rig.cu.event_create(&event, CU_EVENT_INTERPROCESS),
          rig.cu.stream_wait_event(rig.compute, rig.Record(rig.upload),
                                   CU_EVENT_WAIT_EXTERNAL),
          rig.cu.mem_host_alloc(&pinned, 8, 0x100), rig.cu.mem_free_host(x),
          rig.cu.mem_free_async(Address(x + 1), rig.compute),
          rig.cu.memset_d32_async(Address(x) + 2, 0, 1, rig.compute),
          rig.cu.mem_pool_set_attribute(rig.devices[0].pool,
                                        CU_MEMPOOL_ATTR_USED_MEM_HIGH, &one)}),
      Each(CUDA_ERROR_INVALID_VALUE));
  EXPECT_EQ(rig.cu.module_load_data(&module, "P"), CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(rig.Report(), "");
}

TEST(LaunchTest, ChecksItsGeometry) {
  Rig rig({.skip_unrunnable_kernels = true});
  KernelArgs args{};
  void* parameter = &args;
  const auto launch = [&](std::array<unsigned, 7> n) {
    rig.notes->DescribeLaunch(nullptr, {}, gpu::Outputs::kFilled);
    return rig.cu.launch_kernel(rig.devices[0].function, n[0], n[1], n[2], n[3],
                                n[4], n[5], n[6], rig.compute, &parameter,
                                nullptr);
  };
  EXPECT_EQ(launch({0x7fffffff, 65535, 1, 32, 32, 1, 48 << 10}), CUDA_SUCCESS);
  EXPECT_THAT(
      (std::array{
          launch({0, 1, 1, 1, 1, 1, 0}), launch({0x80000000, 1, 1, 1, 1, 1, 0}),
          launch({1, 65536, 1, 1, 1, 1, 0}), launch({1, 1, 1, 32, 32, 2, 0}),
          launch({1, 1, 1, 1, 1, 65, 0}),
          launch({1, 1, 1, 1, 1, 1, 49 << 10})}),
      Each(CUDA_ERROR_INVALID_VALUE));
}

TEST(LaunchTest, FirstLaunchDrainsUnlessLoaded) {
  Rig rig;
  rig.Mark(rig.upload, 'a');
  rig.Mark(rig.compute, 'b');
  EXPECT_EQ(rig.ran, "");
  Rig::Device& device = rig.devices[0];
  rig.cu.module_get_function(&device.function, device.module, "other");
  rig.Mark(rig.compute, 'c');
  rig.Mark(rig.compute, 'd');
  EXPECT_EQ(rig.ran, "ab");
}

TEST(LaunchTest, KernelWithNothingToRunIsAnErrorAndNoFinding) {
  Rig rig;
  EXPECT_EQ(rig.Launch(rig.compute, nullptr, {}, {}), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_THAT(rig.notes->ExplainError(), HasSubstr("neither PTX"));
  EXPECT_EQ(rig.Mark(rig.compute, 'a'), CUDA_SUCCESS);
  EXPECT_EQ(rig.Report(), "");
}

TEST(LaunchTest, ASkippedKernelCountsAsWritingAndIsListed) {
  Rig rig({.skip_unrunnable_kernels = true});
  int32_t* x = rig.Allocate(rig.compute);
  rig.notes->NameWork("cubin");
  rig.Launch(rig.compute, nullptr, {}, {Writes(x)});
  EXPECT_THAT(rig.Values(rig.compute, x), Each(-1));
  EXPECT_THAT(rig.sim->skipped_kernels(), ElementsAre("cubin"));
  EXPECT_EQ(rig.Report(), "");
}

TEST(SimulatorTest, RefusesBadOptions) {
  EXPECT_FALSE(Simulator::Create({.device_count = -1}).ok());
  EXPECT_FALSE(Simulator::Create({.device_memory_bytes = -1}).ok());
  EXPECT_FALSE(Simulator::Create({.queue_depth = 0}).ok());
  EXPECT_FALSE(Simulator::Create({.instruction_limit = 0}).ok());
}

TEST(SimulatorTest, SeveralAreIndependentUpToALimit) {
  std::vector<Rig> rigs(kSlotCount);
  EXPECT_THAT(Simulator::Create().status().message(),
              HasSubstr("only 32 simulators"));
  EXPECT_EQ(rigs[0].cu.stream_synchronize(rigs[1].compute), kFailed);
  EXPECT_EQ(rigs[1].cu.stream_synchronize(rigs[1].compute), CUDA_SUCCESS);
  rigs.pop_back();
  EXPECT_TRUE(Simulator::Create().ok());
}

TEST(SimulatorTest, WorksDuringStaticDestruction) {
  struct Global {
    ~Global() {
      rig->notes->NameWork("a name that is too long for a small string");
      rig->Mark(rig->compute, 'a');
      rig->Finish(rig->compute);
      const bool ran = rig->ran == "a";
      rig.reset();
      std::_Exit(ran ? 0 : 1);
    }
    std::unique_ptr<Rig> rig;
  };
  const auto run_and_exit = [] {
    static Global global;
    global.rig = std::make_unique<Rig>();
    std::exit(2);  // NOLINT(concurrency-mt-unsafe)
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sluice::sim
