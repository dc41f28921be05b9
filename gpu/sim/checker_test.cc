// Judges the race checker by reachability over the operation log.

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/operation_log.h"
#include "sluice/gpu/sim/reachability.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/gpu/sim/test_rig.h"
#include "sluice/runtime/base/host_order.h"

namespace sluice::sim {
namespace {

using internal::HostOrder;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// Random steps by a few tasks, each with knowledge of its own.
class RandomProgram {
 public:
  explicit RandomProgram(uint64_t seed)
      : rig_({.seed = seed, .keep_log = true}), random_(seed) {
    rig_.Fill(rig_.compute, device_, 0, kWords);
    rig_.cu.memcpy_dtoh_async(host_, Address(device_), 4 * kWords,
                              rig_.compute);
    rig_.Finish(rig_.compute);
    tasks_.fill(HostOrder::Current());
  }

  // With more `caution`, more of the steps order work, and races come later.
  const Simulator& Run(int steps, int caution) {
    for (int i = 0; i < steps && rig_.notes->ExplainError().empty(); ++i) {
      const HostOrder::Scope scope;
      HostOrder& task = tasks_[Draw(tasks_.size())];
      task.Adopt();
      for (int j = 0; j < caution; ++j) AddOrder();
      Access();
      task = HostOrder::Current();
    }
    return *rig_.sim;
  }

 private:
  static constexpr int kWords = 32;

  size_t Draw(size_t bound) { return random_() % bound; }
  CUstream AnyStream() {
    return std::array{rig_.compute, rig_.upload, rig_.download}[Draw(3)];
  }

  void Access() {
    CUstream stream = AnyStream();
    const size_t words = 1 + Draw(6);
    const size_t bytes = 4 * words;
    int32_t* device = device_ + Draw(kWords - words);
    int32_t* host = host_ + Draw(kWords - words);
    switch (Draw(8)) {
      case 0:
        rig_.Fill(stream, device, 1, words);
        break;
      case 1:
        rig_.Launch(stream, nullptr, {}, {Reads(device, bytes)});
        break;
      case 2:
        rig_.cu.memcpy_htod_async(Address(device), host, bytes, stream);
        break;
      case 3:
        rig_.cu.memcpy_dtoh_async(host, Address(device), bytes, stream);
        break;
      case 4:
        rig_.notes->OnHostAccess("read", {Reads(host, bytes)}).IgnoreError();
        break;
      case 5:
        rig_.notes->OnHostAccess("write", {Writes(host, bytes)}).IgnoreError();
        break;
      case 6:
        rig_.notes->OnPoolFree(host, bytes);
        rig_.notes->OnPoolAllocate(host, bytes);
        rig_.notes->OnHostAccess("refill", {Writes(host, bytes)}).IgnoreError();
        break;
      default:
        rig_.Free(scratch_, stream);
        if (rig_.notes->ExplainError().empty())
          scratch_ = rig_.Allocate(stream);
    }
  }

  void AddOrder() {
    CUstream stream = AnyStream();
    switch (Draw(6)) {
      case 0:
        rig_.Poll(rig_.Record(stream));
        break;
      case 1:
        rig_.Finish(stream);
        break;
      case 2:
      case 3:
        tasks_[Draw(tasks_.size())].Adopt();
        break;
      default:
        rig_.Wait(stream, AnyStream());
    }
  }

  Rig rig_;
  std::mt19937_64 random_;
  int32_t* const device_ = rig_.Allocate(rig_.compute, 4 * kWords);
  int32_t* const host_ = rig_.Pin(4 * kWords);
  int32_t* scratch_ = rig_.Allocate(rig_.compute);
  std::array<HostOrder, 3> tasks_;
};

TEST(CheckerTest, AgreesWithReachabilityOnRandomPrograms) {
  int clean = 0;
  int racy = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram program(seed);
    const Simulator& sim = program.Run(30, 1 + seed % 11);
    const OperationLog log = sim.log();
    const auto races = Races(log);
    if (sim.findings().empty()) {
      ASSERT_THAT(races, IsEmpty());
      ++clean;
      continue;
    }
    const Finding finding = sim.findings().front();
    ASSERT_EQ(finding.kind, Finding::Kind::kRace) << finding.message;
    ASSERT_TRUE(races.contains({finding.earlier->id, finding.operation.id}))
        << finding.message;
    for (const auto& [earlier, later] : races)
      ASSERT_EQ(later, finding.operation.id);
    ++racy;
  }
  EXPECT_GE(clean, 100);
  EXPECT_GE(racy, 100);
}

TEST(CheckerTest, IgnoredWaitIsARaceExactlyWhenItWasNeeded) {
  for (const int k : {1, 2, 3, 4}) {
    Rig rig({.keep_log = true});
    rig.sim->IgnoreStreamWait(k);
    int32_t* x = rig.Allocate(rig.upload);
    rig.Fill(rig.upload, x, 1);
    rig.Wait(rig.compute, rig.upload);
    rig.Wait(rig.download, rig.compute);
    rig.Wait(rig.download, rig.upload);
    rig.Increment(rig.compute, x, x);

    const OperationLog log = rig.sim->log();
    EXPECT_EQ(rig.sim->findings().size(), k == 1);
    EXPECT_EQ(Races(log).empty(), k != 1);
    ASSERT_EQ(log.ignored_wait.has_value(), k <= 3);
    if (k == 2) {
      EXPECT_EQ(log.ignored_wait->wait.stream, "download");
      EXPECT_EQ(log.ignored_wait->record.stream, "compute");
    }
  }
}

TEST(CheckerTest, IgnoredWaitHoldsNothingBack) {
  Rig rig;
  rig.sim->IgnoreStreamWait(1);
  rig.Mark(rig.upload, 'a');
  rig.Wait(rig.compute, rig.upload);
  rig.Mark(rig.compute, 'b');
  rig.Finish(rig.compute);
  EXPECT_EQ(rig.ran, "b");
}

TEST(CheckerTest, LogGivesAccessesAndDirectPredecessors) {
  Rig rig({.keep_log = true});
  int32_t* x = rig.Allocate(rig.upload);  // 0
  rig.Mark(rig.download, 'a');            // 1
  rig.Wait(rig.compute, rig.upload);      // 2 and 3
  rig.Finish(rig.download);
  rig.Fill(rig.compute, x + 1, 1, 2);  // 4

  const std::vector<LoggedOperation> operations = rig.sim->log().operations;
  ASSERT_EQ(operations.size(), 5);
  EXPECT_THAT(operations[0].accesses, ElementsAre(FieldsAre(1, 0, 64, true)));
  EXPECT_THAT(operations[3].predecessors, ElementsAre(2));
  EXPECT_THAT(operations[4].predecessors, UnorderedElementsAre(1, 3));
  EXPECT_THAT(operations[4].accesses, ElementsAre(FieldsAre(1, 4, 12, true)));
}

TEST(CheckerTest, KnowledgeOfDeadSimulatorsStaysShortAndOrdersNothing) {
  std::thread([] {
    for (int i = 0; i < 100; ++i) {
      Rig rig;
      int32_t* x = rig.Allocate(rig.compute);
      rig.Finish(rig.compute);
      rig.Fill(rig.compute, x, 1);
      if (i % 2 == 0) rig.Finish(rig.compute);
      ASSERT_EQ(rig.Fill(rig.upload, x, 2),
                i % 2 == 0 ? CUDA_SUCCESS : kFailed);
    }
    EXPECT_LE(HostOrder::Current().ticks().size(), 3);
  }).join();
}

TEST(CheckerTest, ManyUnrelatedHostTasksKeepClocksShort) {
  std::thread([] {
    Rig rig({.keep_log = true});
    int32_t* x = rig.Allocate(rig.upload);
    for (int i = 0; i < 300; ++i) {
      const HostOrder::Scope task;
      int32_t* host = rig.Pin();
      ASSERT_TRUE(rig.notes->OnHostAccess("fill", {Writes(host)}).ok());
      ASSERT_EQ(rig.Upload(rig.upload, x, host), CUDA_SUCCESS);
    }
    rig.Finish(rig.upload);
    EXPECT_LE(HostOrder::Current().ticks().size(), 70);
    EXPECT_THAT(Races(rig.sim->log()), IsEmpty());
  }).join();
}

SLUICE_TEST_EVERY_SCHEDULE(RaceTest);

TEST_P(RaceTest, MissingWaitIsReportedInFull) {
  Rig rig(Options());
  int32_t* arena = rig.Allocate(rig.compute, 4 * kBytes);
  int32_t* x = arena + kCount;
  rig.notes->NameMemory(x, kBytes, "x");
  rig.Fill(rig.compute, x, 0);
  rig.Wait(rig.upload, rig.compute);
  rig.notes->NameWork("produce");
  rig.Fill(rig.upload, x + 2, 1, 4);
  rig.notes->NameWork("consume");
  const CUresult result = rig.Increment(rig.compute, arena, x);

  EXPECT_EQ(rig.Report(),
            "race: nothing orders two accesses to bytes [8, 24) of \"x\"\n"
            "  written by \"produce\" (cuMemsetD32Async) on stream \"upload\" "
            "of device 0\n"
            "  read by \"consume\" (cuLaunchKernel) on stream \"compute\" of "
            "device 0\n"
            "  fix: before \"consume\" (cuLaunchKernel), make stream "
            "\"compute\" of device 0 wait for an event recorded on stream "
            "\"upload\" of device 0 after \"produce\" (cuMemsetD32Async)\n"
            "  seed: " +
                std::to_string(GetParam()));
  EXPECT_EQ(rig.cu.ToStatus(result, "launch").message(), rig.Report());
  const Finding finding = rig.sim->findings().at(0);
  EXPECT_THAT(finding.operation,
              FieldsAre(5, "consume", "cuLaunchKernel", "compute", 0, 1));
  EXPECT_THAT(finding.earlier.value(),
              FieldsAre(4, "produce", "cuMemsetD32Async", "upload", 0, 1));
  EXPECT_EQ(finding.buffer, "x");
  EXPECT_EQ(finding.begin, 8);
  EXPECT_EQ(finding.end, 24);
  EXPECT_EQ(finding.seed, GetParam());
}

SLUICE_TEST_EVERY_SCHEDULE(ThreadsTest);

TEST_P(ThreadsTest, ConcurrentCallersGetTheirOwnResults) {
  Rig rig(Options());
  const auto work = [&rig](CUstream stream, int32_t start) {
    rig.cu.ctx_set_current(rig.devices[0].context);
    int32_t* host = rig.Pin();
    for (int32_t value = start; value < start + 50; ++value) {
      int32_t* x = rig.Allocate(stream);
      rig.Fill(stream, x, value);
      rig.Increment(stream, x, x);
      rig.Download(stream, host, x);
      rig.Free(x, stream);
      ASSERT_EQ(rig.Poll(rig.Record(stream)), CUDA_SUCCESS);
      ASSERT_TRUE(rig.notes->OnHostAccess("use", {Reads(host)}).ok());
      ASSERT_EQ(host[0], value + 1);
    }
  };
  {
    const std::jthread first(work, rig.upload, 100);
    const std::jthread second(work, rig.download, 200);
    work(rig.compute, 300);
  }
  EXPECT_EQ(rig.Report(), "");
}

}  // namespace
}  // namespace sluice::sim
