// What the engine counts, against figures worked out from each kernel's
// pattern.

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/tests/rig.h"

namespace sluice::sim::ptx {
namespace {

Launch Counting(uint32_t blocks, uint32_t threads) {
  Launch launch = Grid(blocks, threads);
  launch.count_traffic = true;
  return launch;
}

TEST(CountTest, InstructionsAndBranches) {
  Rig rig(PtxKernel(R"(
    mov.u32 r0, %tid.x; setp.lt.u32 p0, r0, 8; @p0 bra end;
    mul.f32 f0, f1, f1; add.f32 f0, f0, f1;
    end: ret;)"));
  Ints y(1);
  const Counts counts = rig.Run(Grid(1, 64), {In(y)}).counts;
  EXPECT_EQ(counts.warp_instructions, 2 * 7);
  EXPECT_EQ(counts.thread_instructions, 64 * 5 + 56 * 2);
  EXPECT_EQ(counts.branches, 2);
  EXPECT_EQ(counts.divergent_branches, 1);
}

TEST(CountTest, GlobalMemoryGoesBySectors) {
  Rig rig(
      "KERNEL(const int* x, int* y, int first, int stride) {"
      "  y[threadIdx.x] = x[first + threadIdx.x * stride]; }");
  Ints x(2048);
  Ints y(48);
  // Sectors are aligned, and vectors are not so far.
  const auto aligned = [](Ints& values) {
    return static_cast<int>(-reinterpret_cast<uintptr_t>(values.data()) % 32 /
                            4);
  };
  const auto loaded = [&](int first, int stride) {
    return rig
        .Run(Counting(1, 32), {In(x), InOut(y), aligned(x) + first, stride})
        .counts.load_sector_bytes;
  };
  EXPECT_EQ(loaded(0, 1), 128);
  EXPECT_EQ(loaded(1, 1), 160);
  EXPECT_EQ(loaded(0, 0), 32);
  EXPECT_EQ(loaded(0, 2), 256);
  EXPECT_EQ(loaded(0, 32), 1024);
  EXPECT_EQ(rig.Run(Counting(1, 32), {In(x), InOut(y), 0, 1})
                .counts.store_sector_bytes,
            aligned(y) == 0 ? 128 : 160);
}

TEST(CountTest, SharedMemoryGoesByBanks) {
  const auto conflicts = [](const char* type, int stride) {
    Rig rig(PtxKernel(
        absl::StrCat("mov.u32 r0, %tid.x; mov.u32 r1, s; mad.lo.u32 r1, r0, ",
                     stride, ", r1; st.shared", type, ";"),
        ".shared .align 16 .b8 s[8192];"));
    Ints y(1);
    const Counts counts = rig.Run(Counting(1, 32), {In(y)}).counts;
    EXPECT_EQ(counts.shared_requests, 1);
    return counts.bank_conflicts;
  };
  EXPECT_EQ(conflicts(".u32 [r1], 0", 4), 0);
  EXPECT_EQ(conflicts(".u32 [r1], 0", 0), 0);
  EXPECT_EQ(conflicts(".u8 [r1], 0", 1), 0);
  EXPECT_EQ(conflicts(".u32 [r1], 0", 8), 1);
  EXPECT_EQ(conflicts(".u32 [r1], 0", 128), 31);
  EXPECT_EQ(conflicts(".u32 [r1], 0", 132), 0);
  EXPECT_EQ(conflicts(".v4.u32 [r1], {0, 0, 0, 0}", 16), 0);
  EXPECT_EQ(conflicts(".v4.u32 [r1], {0, 0, 0, 0}", 128), 4 * 7);
}

TEST(CountTest, ASampleOfLikeBlocksGivesTheWholeCount) {
  Rig rig(R"(KERNEL(int* y, int n) {
    const int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) y[i] = i;
    if (blockIdx.x == 0) *(volatile int*)&y[i] = i;
  })");
  Ints y(64 * 999 + 5);
  const int n = static_cast<int>(y.size());
  Launch launch = Counting(1000, 64);
  const Counts whole = rig.Run(launch, {Out(y), n}).counts;
  launch.sample_instructions = 500;
  const Outcome sampled = rig.Run(launch, {Out(y), n});
  EXPECT_TRUE(IsClean(sampled));
  EXPECT_LT(sampled.counts.blocks_run, 40);
  EXPECT_EQ(sampled.counts.thread_instructions, whole.thread_instructions);
  EXPECT_EQ(sampled.counts.store_sector_bytes, whole.store_sector_bytes);
  EXPECT_EQ(sampled.counts.divergent_branches, 1);
}

}  // namespace

}  // namespace sluice::sim::ptx
