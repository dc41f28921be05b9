// Allocation, reuse, poison, and when copies move their bytes.

#include <cuda.h>
#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/tests/test_rig.h"
#include "sluice/runtime/base/host_order.h"

namespace sluice::sim {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

void SetReuse(Rig& rig, CUmemPool_attribute mode, int enabled) {
  ASSERT_EQ(rig.cu.mem_pool_set_attribute(rig.devices[0].pool, mode, &enabled),
            CUDA_SUCCESS);
}

TEST(ReuseTest, SameStreamReusesAtOnceAndSeesPoison) {
  Rig rig({.skip_unrunnable_kernels = true});
  int32_t* first = rig.Allocate(rig.compute);
  rig.Fill(rig.compute, first, 7);
  rig.Free(first, rig.compute);
  int32_t* second = rig.Allocate(rig.compute);
  EXPECT_EQ(second, first);
  EXPECT_EQ(Address(second) % 256, 0);
  rig.Launch(rig.compute, nullptr, {}, {Writes(second)});
  EXPECT_THAT(rig.Values(rig.compute, second), Each(-1));
}

TEST(ReuseTest, OtherStreamReusesOnlyAfterAWait) {
  Rig rig;
  int32_t* first = rig.Allocate(rig.compute);
  rig.Free(first, rig.compute);
  EXPECT_NE(rig.Allocate(rig.upload), first);
  rig.Wait(rig.upload, rig.compute);
  SetReuse(rig, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, 0);
  EXPECT_NE(rig.Allocate(rig.upload), first);
  SetReuse(rig, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, 1);
  EXPECT_EQ(rig.Allocate(rig.upload), first);
}

TEST(ReuseTest, FinishedFreeIsReusedButOrdersNothing) {
  Rig rig({.schedule = Schedule::kEager});
  int32_t* shared = rig.Allocate(rig.compute);
  rig.Wait(rig.upload, rig.compute);
  rig.Fill(rig.compute, shared, 1);
  int32_t* first = rig.Allocate(rig.compute);
  rig.Free(first, rig.compute);
  EXPECT_EQ(rig.Allocate(rig.upload), first);
  EXPECT_EQ(rig.Fill(rig.upload, shared, 2), kFailed);
}

TEST(ReuseTest, InsertedWaitChainsAStreamToAGatedOne) {
  Rig rig;
  SetReuse(rig, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 1);
  int32_t* first = rig.Allocate(rig.compute);
  Gate gate = rig.sim->CloseGate(0, "compute").value();
  rig.Free(first, rig.compute);
  EXPECT_EQ(rig.Allocate(rig.upload), first);
  CUevent event = rig.Record(rig.upload);
  EXPECT_EQ(rig.Poll(event), CUDA_ERROR_NOT_READY);
  gate.Open();
  EXPECT_EQ(rig.Poll(event), CUDA_SUCCESS);
}

TEST(ReuseTest, TrimAndALowThresholdReleaseSpareMemory) {
  Rig rig({.schedule = Schedule::kEager});
  CUmemoryPool pool = rig.devices[0].pool;
  int32_t* first = rig.Allocate(rig.compute);
  rig.Free(first, rig.compute);
  rig.Finish(rig.compute);
  ASSERT_EQ(rig.Allocate(rig.compute), first);
  rig.Free(first, rig.compute);
  rig.cu.mem_pool_trim_to(pool, 0);
  int32_t* second = rig.Allocate(rig.compute);
  EXPECT_NE(second, first);

  cuuint64_t nothing = 0;
  rig.cu.mem_pool_set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                &nothing);
  rig.Free(second, rig.compute);
  rig.Finish(rig.compute);
  EXPECT_NE(rig.Allocate(rig.compute), second);
}

TEST(CapacityTest, FreeInFlightOnAnotherStreamStillTakesRoom) {
  Rig rig({.device_memory_bytes = 1000});
  const auto allocate = [&](size_t size) {
    CUdeviceptr address = 0;
    return rig.cu.mem_alloc_from_pool_async(&address, size, rig.devices[0].pool,
                                            rig.upload);
  };
  rig.Free(rig.Allocate(rig.compute, 600), rig.compute);
  EXPECT_EQ(allocate(401), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(allocate(SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
  rig.Finish(rig.compute);
  EXPECT_EQ(allocate(1000), CUDA_SUCCESS);
  EXPECT_EQ(allocate(1), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(rig.Report(), "");
}

TEST(CapacityTest, OffsetsPastFourGibibytesWork) {
  Rig rig;
  constexpr size_t kElements = (size_t{1} << 30) + 1024;
  int32_t* big = rig.Allocate(rig.compute, kElements * sizeof(int32_t));
  int32_t* last = big + kElements - kCount;
  rig.Fill(rig.compute, last, 1);
  rig.Increment(rig.compute, last, last);
  EXPECT_THAT(rig.Values(rig.compute, last), Each(2));
  rig.Free(big, rig.compute);
  rig.ShutDown();
  EXPECT_EQ(rig.Report(), "");
}

TEST(UsageTest, CountsWhatIsLive) {
  Rig rig;
  int32_t* a = rig.Allocate(rig.compute, 100);
  rig.Allocate(rig.compute, 20);
  rig.Free(a, rig.compute);
  rig.Pin(3);
  rig.NewEvent();
  EXPECT_THAT(rig.sim->usage(), testing::FieldsAre(1, 3, 1, 20, 3, 120, 1));
}

TEST(PoolTest, AllocationsOutliveTheirPool) {
  Rig rig;
  int32_t* x = rig.Allocate(rig.compute);
  ASSERT_EQ(rig.cu.mem_pool_destroy(rig.devices[0].pool), CUDA_SUCCESS);
  rig.cu.memset_d8_async(Address(x), 1, kBytes, rig.compute);
  EXPECT_THAT(rig.Values(rig.compute, x), Each(0x01010101));
  rig.Free(x, rig.compute);
  EXPECT_EQ(rig.Report(), "");
}

TEST(CopyTest, PinnedBytesMoveWhenTheStreamGetsThere) {
  Rig rig;
  int32_t* host = rig.Pin();
  int32_t* x = rig.Allocate(rig.upload);
  std::fill_n(host, kCount, 1);
  rig.Upload(rig.upload, x, host);
  std::fill_n(host, kCount, 2);
  EXPECT_THAT(rig.Values(rig.upload, x), Each(2));
}

TEST(CopyTest, PageableCopyMayOrMayNotWait) {
  std::set<int32_t> seen;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    Rig rig({.seed = seed, .schedule = Schedule::kLazy});
    std::vector<int32_t> host(kCount, 0);
    int32_t* x = rig.Allocate(rig.compute);
    rig.Fill(rig.compute, x, 1);
    rig.Download(rig.compute, host.data(), x);
    seen.insert(host[0]);
  }
  EXPECT_THAT(seen, ElementsAre(0, 1));
}

// A sanitizer's allocator hides from mallinfo2, and then only the clocks count.
TEST(FootprintTest, StaysFlatOverALongRun) {
  Rig rig;
  int32_t* host = rig.Pin();
  const auto run = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      const internal::HostOrder::Scope scope;
      rig.notes->OnPoolAllocate(host, kBytes);
      int32_t* x = rig.Allocate(rig.compute, kBytes + 256 * (step % 50));
      rig.Fill(rig.compute, x, step);
      rig.Wait(rig.download, rig.compute);
      rig.Download(rig.download, host, x);
      rig.Wait(rig.upload, rig.download);
      rig.Free(x, rig.upload);
      rig.Finish(rig.download);
      rig.notes->OnPoolFree(host, kBytes);
      ASSERT_LE(internal::HostOrder::Current().ticks().size(), 200);
    }
  };
  run(3000);
  const size_t warm = mallinfo2().uordblks;
  run(6000);
  EXPECT_LE(mallinfo2().uordblks, warm + (100 << 10));
  EXPECT_EQ(rig.Report(), "");
}

}  // namespace
}  // namespace sluice::sim
