// Each kind of finding, its report, and the nearest sequence that is correct.

#include "sluice/gpu/sim/finding.h"

#include <cuda.h>

#include <cstdint>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/tests/test_rig.h"
#include "sluice/runtime/base/host_order.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {
namespace {

using internal::HostOrder;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// One device buffer, "x", and one pinned one, "host", which every stream may
// use. Nothing has written either.
class FindingTest : public testing::Test {
 protected:
  FindingTest() {
    rig_.notes->NameMemory(x_, kBytes, "x");
    rig_.notes->NameMemory(host_, kBytes, "host");
    rig_.Finish(rig_.compute);
  }

  absl::Status HostRead() {
    return rig_.notes->OnHostAccess("use", {Reads(host_)});
  }
  absl::Status HostWrite() {
    return rig_.notes->OnHostAccess("fill", {Writes(host_)});
  }

  void StartDownload() {
    rig_.Fill(rig_.download, x_, 1);
    rig_.Download(rig_.download, host_, x_);
  }

  // Runs a kernel that stores at x_[index], with these declared accesses.
  void StoreAt(int64_t index,
               const std::vector<internal::MemoryAccess>& declared) {
    rig_.Fill(rig_.compute, x_, 0);
    const HostKernel body = [](const KernelArgs& args, int64_t, int64_t) {
      args.operand<int32_t>(0)[args.integers[0]] = 0x01020304;
    };
    rig_.Launch(rig_.compute, body, {.integers = {index}, .operands = {x_}},
                declared);
    rig_.cu.stream_synchronize(rig_.compute);
  }

  Rig rig_;
  int32_t* const x_ = rig_.Allocate(rig_.compute);
  int32_t* const host_ = rig_.Pin();
};

TEST_F(FindingTest, DisjointWritesAndSharedReadsDoNotRace) {
  rig_.Fill(rig_.compute, x_, 1, 8);
  rig_.Fill(rig_.upload, x_ + 8, 1, 8);
  rig_.Finish(rig_.compute);
  rig_.Finish(rig_.upload);
  rig_.Download(rig_.download, host_, x_);
  rig_.Increment(rig_.compute, rig_.Allocate(rig_.compute), x_);
  EXPECT_EQ(rig_.Report(), "");
  rig_.Fill(rig_.compute, x_, 2);
  EXPECT_THAT(rig_.Report(), HasSubstr("read by cuMemcpyDtoHAsync"));
}

TEST_F(FindingTest, UseMustFollowTheAllocation) {
  rig_.Fill(rig_.upload, rig_.Allocate(rig_.compute), 1);
  EXPECT_THAT(rig_.Report(), HasSubstr("allocated by cuMemAllocFromPoolAsync"));
}

TEST_F(FindingTest, FreeMustFollowEveryUseAndStillFrees) {
  rig_.Fill(rig_.upload, x_, 1);
  rig_.Free(x_, rig_.compute);
  EXPECT_THAT(rig_.Report(),
              AllOf(StartsWith("race"), HasSubstr("freed by cuMemFreeAsync")));
  EXPECT_EQ(rig_.sim->usage().device_bytes, 0);
}

TEST_F(FindingTest, RecycledEventExposesItsOldRecord) {
  CUevent recycled = rig_.Record(rig_.upload);
  rig_.Fill(rig_.upload, x_, 1);
  rig_.cu.stream_wait_event(rig_.compute, recycled, 0);
  rig_.cu.event_record(recycled, rig_.upload);
  rig_.Increment(rig_.compute, x_, x_);
  EXPECT_THAT(rig_.Report(), StartsWith("race"));
}

TEST_F(FindingTest, HostMustWaitForADownload) {
  StartDownload();
  EXPECT_THAT(HostRead().message(),
              AllOf(HasSubstr("read by \"use\" on host thread 1"),
                    HasSubstr("make the host wait")));
}

TEST_F(FindingTest, LuckyPollByAnotherTaskOrdersNothing) {
  StartDownload();
  {
    const HostOrder::Scope other_task;
    ASSERT_EQ(rig_.Poll(rig_.Record(rig_.download)), CUDA_SUCCESS);
    ASSERT_TRUE(HostRead().ok());
  }
  EXPECT_THAT(HostRead().message(), StartsWith("race"));
}

TEST_F(FindingTest, KnowledgeTravelsToAContinuation) {
  StartDownload();
  HostOrder known;
  std::thread([&, event = rig_.Record(rig_.download)] {
    EXPECT_EQ(rig_.Poll(event), CUDA_SUCCESS);
    known = HostOrder::Current();
  }).join();
  known.Adopt();
  EXPECT_TRUE(HostRead().ok());
  EXPECT_EQ(rig_.Fill(rig_.compute, x_, 2), CUDA_SUCCESS);
}

TEST_F(FindingTest, UploadMustKnowOfTheHostsWrite) {
  std::thread([&] { EXPECT_TRUE(HostWrite().ok()); }).join();
  rig_.Upload(rig_.upload, x_, host_);
  EXPECT_THAT(rig_.Report(),
              HasSubstr("fix: enqueue cuMemcpyHtoDAsync only once \"fill\" is "
                        "known to have finished"));
}

TEST_F(FindingTest, HostAccessesDoNotRaceWithEachOtherOrOnOtherMemory) {
  std::thread([&] { EXPECT_TRUE(HostWrite().ok()); }).join();
  EXPECT_TRUE(HostWrite().ok());
  const std::vector<int32_t> pageable(kCount);
  EXPECT_TRUE(rig_.notes->OnHostAccess("use", {Reads(pageable.data())}).ok());
}

TEST_F(FindingTest, DrainOrdersNothing) {
  StartDownload();
  rig_.cu.mem_free_host(rig_.Pin());
  EXPECT_EQ(host_[0], 1);
  EXPECT_EQ(rig_.cu.mem_free_host(host_), CUDA_SUCCESS);
  EXPECT_THAT(rig_.Report(),
              AllOf(StartsWith("race"), HasSubstr("freed by cuMemFreeHost")));
}

TEST_F(FindingTest, PoolMustNotTakeBackABlockInUse) {
  StartDownload();
  rig_.notes->OnPoolFree(host_, kBytes);
  EXPECT_THAT(rig_.Report(),
              HasSubstr("written by \"return to the pinned pool\""));
}

TEST_F(FindingTest, PoolPassesOnKnowledgeButNoValues) {
  {
    const HostOrder::Scope last_owner;
    StartDownload();
    rig_.Finish(rig_.download);
    rig_.notes->OnPoolFree(host_, kBytes);
  }
  rig_.notes->OnPoolAllocate(host_, kBytes);
  EXPECT_THAT(HostRead().message(),
              StartsWith("unwritten_read: \"use\" on host thread 1 reads bytes "
                         "[0, 64) of pinned allocation 2"));
}

TEST_F(FindingTest, UseAfterFree) {
  rig_.Free(x_, rig_.compute);
  EXPECT_EQ(rig_.Fill(rig_.compute, x_, 1), kFailed);
  EXPECT_THAT(
      rig_.Report(),
      StartsWith("use_after_free: cuMemsetD32Async on stream \"compute\" of "
                 "device 0 writes bytes [0, 64) of \"x\", which are already "
                 "freed\n  freed by cuMemFreeAsync"));
}

TEST_F(FindingTest, UseAfterPoolFree) {
  rig_.notes->OnPoolFree(host_, kBytes);
  EXPECT_THAT(HostWrite().message(), StartsWith("use_after_free"));
}

TEST_F(FindingTest, SecondFree) {
  rig_.Free(x_, rig_.compute);
  EXPECT_EQ(rig_.cu.mem_free_async(Address(x_), rig_.compute), kFailed);
  EXPECT_THAT(rig_.Report(), HasSubstr("frees bytes [0, 64) of \"x\""));
}

TEST_F(FindingTest, PastTheEnd) {
  rig_.Fill(rig_.compute, x_ + 1, 1);
  EXPECT_THAT(rig_.Report(),
              AllOf(StartsWith("out_of_range"),
                    HasSubstr("bytes [4, 68) of \"x\", which leave its "
                              "allocation of 64 bytes")));
}

TEST_F(FindingTest, KernelOnPageableMemory) {
  std::vector<int32_t> pageable(kCount);
  rig_.Increment(rig_.compute, x_, pageable.data());
  EXPECT_THAT(rig_.Report(),
              HasSubstr("where the driver has allocated nothing"));
}

TEST_F(FindingTest, HostOnDeviceMemory) {
  EXPECT_THAT(rig_.notes->OnHostAccess("peek", {Writes(x_)}).message(),
              HasSubstr("which are memory of device 0"));
}

TEST(ReachTest, KernelOnAnotherDevicesMemory) {
  Rig rig({.device_count = 2, .skip_unrunnable_kernels = true});
  int32_t* x = rig.Allocate(rig.compute);
  rig.Finish(rig.compute);
  rig.Bind(1);
  rig.Launch(rig.devices[1].compute, nullptr, {}, {Writes(x)});
  EXPECT_THAT(rig.Report(), HasSubstr("which are memory of device 0"));
}

TEST_F(FindingTest, KernelReadsUnwrittenBytesThatItAlsoWrites) {
  rig_.Fill(rig_.compute, x_, 1, 10);
  rig_.Increment(rig_.compute, x_, x_);
  EXPECT_THAT(
      rig_.Report(),
      HasSubstr("reads bytes [40, 64) of \"x\", which nothing has written"));
}

TEST_F(FindingTest, CopiesCarryUnwrittenBytesUntilADownload) {
  int32_t* y = rig_.Allocate(rig_.compute, 2 * kBytes);
  rig_.Fill(rig_.compute, y, 1, 2 * kCount);
  rig_.Upload(rig_.compute, x_, host_);
  rig_.Fill(rig_.compute, x_, 1, 10);
  rig_.cu.memcpy_dtod_async(Address(y + 1), Address(x_), kBytes, rig_.compute);
  EXPECT_EQ(rig_.Report(), "");
  rig_.Download(rig_.compute, host_, y);
  EXPECT_THAT(rig_.Report(),
              HasSubstr("reads bytes [44, 64) of device allocation 3"));
}

TEST_F(FindingTest, DeclaredWriteIsFine) {
  StoreAt(3, {Writes(x_, 16)});
  EXPECT_EQ(rig_.Report(), "");
}

TEST_F(FindingTest, WriteBesideTheDeclaration) {
  StoreAt(4, {Writes(x_, 16)});
  EXPECT_THAT(
      rig_.Report(),
      StartsWith("undeclared_write: cuLaunchKernel on stream \"compute\" of "
                 "device 0 changed bytes [16, 20) of \"x\""));
}

TEST_F(FindingTest, WriteBeforeTheAllocation) {
  StoreAt(-1, {Writes(x_)});
  EXPECT_THAT(rig_.Report(), HasSubstr("changed bytes [-4, 0) of \"x\""));
}

TEST_F(FindingTest, WriteToAnInput) {
  StoreAt(9, {Reads(x_)});
  EXPECT_THAT(rig_.Report(), StartsWith("undeclared_write"));
}

TEST_F(FindingTest, WriteToAnUndeclaredOperand) {
  StoreAt(0, {});
  EXPECT_THAT(rig_.Report(), StartsWith("undeclared_write"));
}

TEST_F(FindingTest, Leaks) {
  rig_.NewEvent();
  rig_.NewEvent();
  rig_.NewStream("extra");
  rig_.ShutDown();
  EXPECT_THAT(rig_.Report(),
              AllOf(StartsWith("leak"),
                    HasSubstr("still has 1 stream, 2 events, 64 device bytes "
                              "(x), 64 pinned bytes (host)")));
}

TEST_F(FindingTest, WaitForAnUnrecordedEvent) {
  EXPECT_EQ(rig_.cu.stream_wait_event(rig_.compute, rig_.NewEvent(), 0),
            kFailed);
  EXPECT_THAT(
      rig_.Report(),
      StartsWith("unrecorded_event: cuStreamWaitEvent on stream \"compute\""));
}

TEST_F(FindingTest, QueryOfAnUnrecordedEvent) {
  EXPECT_EQ(rig_.cu.event_query(rig_.NewEvent()), kFailed);
  EXPECT_THAT(rig_.Report(),
              HasSubstr("queries an event that was never recorded"));
}

TEST_F(FindingTest, DestroyedEventIsNotMistakenForANewOne) {
  CUevent old = rig_.NewEvent();
  rig_.cu.event_destroy(old);
  rig_.NewEvent();
  rig_.cu.event_record(old, rig_.compute);
  EXPECT_THAT(rig_.Report(),
              StartsWith("stale_handle: cuEventRecord on host thread 1 is "
                         "given a handle that names no live event"));
}

TEST_F(FindingTest, FunctionOfAnUnloadedModule) {
  rig_.cu.module_unload(rig_.devices[0].module);
  rig_.Mark(rig_.compute, 'a');
  EXPECT_THAT(rig_.Report(), HasSubstr("no live function"));
}

TEST_F(FindingTest, DefaultStream) {
  rig_.Fill(nullptr, x_, 1);
  EXPECT_THAT(rig_.Report(),
              AllOf(StartsWith("misuse"), HasSubstr("default stream")));
}

TEST_F(FindingTest, OverlappingCopy) {
  rig_.cu.memcpy_dtod_async(Address(x_ + 1), Address(x_), 8, rig_.compute);
  EXPECT_THAT(rig_.Report(), HasSubstr("both reads and writes bytes [4, 8)"));
}

TEST_F(FindingTest, DescriptionServesOneLaunch) {
  rig_.Mark(rig_.compute, 'a');
  KernelArgs args{};
  void* parameter = &args;
  rig_.cu.launch_kernel(rig_.devices[0].function, 1, 1, 1, 1, 1, 1, 0,
                        rig_.compute, &parameter, nullptr);
  EXPECT_THAT(rig_.Report(), HasSubstr("was not described"));
}

TEST_F(FindingTest, KernelThatThrows) {
  rig_.Launch(rig_.compute,
              [](const KernelArgs&, int64_t, int64_t) {
                throw std::runtime_error("boom");
              },
              {}, {});
  EXPECT_EQ(rig_.Poll(rig_.Record(rig_.compute)), kFailed);
  EXPECT_THAT(rig_.Report(), HasSubstr("the kernel threw: boom"));
}

TEST_F(FindingTest, FailsTheRunButNotItsCleanup) {
  CUevent finished = rig_.Record(rig_.compute);
  rig_.Finish(rig_.compute);
  StartDownload();
  CUevent unfinished = rig_.Record(rig_.download);
  ASSERT_EQ(rig_.Fill(rig_.compute, x_, 2), kFailed);

  EXPECT_EQ(rig_.cu.event_query(finished), CUDA_SUCCESS);
  EXPECT_EQ(rig_.cu.event_query(unfinished), kFailed);
  EXPECT_EQ(rig_.cu.stream_synchronize(rig_.download), kFailed);
  EXPECT_EQ(rig_.Mark(rig_.upload, 'a'), kFailed);
  EXPECT_EQ(HostRead().message(), rig_.Report());
  EXPECT_EQ(host_[0], -1);

  rig_.Free(x_, rig_.upload);
  rig_.notes->OnPoolFree(host_, kBytes);
  rig_.cu.mem_free_host(host_);
  rig_.cu.event_destroy(finished);
  rig_.cu.event_destroy(unfinished);
  rig_.ShutDown();
  EXPECT_THAT(rig_.Report(), StartsWith("race"));
}

}  // namespace
}  // namespace sluice::sim
