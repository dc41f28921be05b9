// Races within a launch, and what orders accesses.

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/tests/rig.h"

namespace sluice::sim::ptx {
namespace {

using enum Fault::Kind;

TEST(RaceTest, AReportNamesBothThreadsTheBytesAndTheLines) {
  Rig rig(R"(KERNEL(int* y) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x;
    y[threadIdx.x] = s[63 - threadIdx.x];
  })");
  Ints y(64);
  const Outcome outcome = rig.RunSeeds(Grid(1, 64), {Out(y)});
  ASSERT_TRUE(Stops(outcome, kRace, "of shared variable \"s\""));
  const Fault& fault = *outcome.fault;
  EXPECT_EQ(fault.place->source_line, 3);
  EXPECT_EQ(fault.earlier->source_line, 4);
  EXPECT_EQ(fault.place->thread[0] + fault.earlier->thread[0], 63);
  EXPECT_EQ(fault.bytes.begin, 4 * fault.place->thread[0]);
}

struct Exchange {
  const char* between;
  const char* other;  // The index of the thread whose word is read.
  bool is_ordered;
};

TEST(RaceTest, EachBarrierOrdersJustItsOwnThreads) {
  for (const auto& [between, other, is_ordered] : {
           Exchange{"__syncthreads();", "t ^ 64", true},
           Exchange{"__syncwarp();", "t ^ 1", true},
           Exchange{"__syncwarp();", "t ^ 32", false},
           Exchange{"asm volatile(\"\" ::: \"memory\");", "t ^ 1", false},
           Exchange{"__threadfence();", "t ^ 1", false},
           Exchange{"__shfl_sync(~0u, t, 0);", "t ^ 1", false},
           Exchange{"__syncwarp(0xffu << (t & 24));", "t ^ 7", true},
           Exchange{"__syncwarp(0xffu << (t & 24));", "t ^ 8", false},
           // Two barriers in a row hand the word on through a third thread.
           Exchange{"__syncwarp(3u << (t & 30)); __syncwarp(5u << (t & 29));",
                    "t ^ 3", true},
           Exchange{"__barrier_sync_count(1 + t / 64, 64);", "t ^ 32", true},
           Exchange{"__barrier_sync_count(1 + t / 64, 64);", "t ^ 64", false},
       }) {
    SCOPED_TRACE(absl::StrCat(between, " ", other));
    Rig rig(
        absl::StrCat("KERNEL(int* y) { __shared__ int s[128]; int t = "
                     "threadIdx.x; s[t] = t;",
                     between, "y[t] = s[", other, "]; }"));
    Ints y(128);
    const Outcome outcome = rig.RunSeeds(Grid(1, 128), {Out(y)});
    EXPECT_TRUE(is_ordered ? IsClean(outcome) : Stops(outcome, kRace));
  }
}

TEST(RaceTest, AWriteRacesWithAnyOfManyReaders) {
  Rig rig(R"(KERNEL(int* y, int writer, int guard) {
    __shared__ int s;
    if (threadIdx.x == 0) s = 1;
    __syncthreads();
    y[threadIdx.x] = s;
    if (guard == 1) __syncwarp();
    if (guard == 2) __syncthreads();
    if (threadIdx.x == writer) s = 2;
  })");
  Ints y(96);
  for (const int writer : {0, 1, 31, 32, 95}) {
    EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 96), {Out(y), writer, 0}), kRace));
    EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 96), {Out(y), writer, 1}), kRace));
    EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 96), {Out(y), writer, 2})));
  }
}

TEST(RaceTest, BlocksRaceEvenIfOneEndedLongAgo) {
  Rig rig("KERNEL(int* y) { y[blockIdx.x % 499] = blockIdx.x; }");
  Ints y(499);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(499, 1), {Out(y)})));
  EXPECT_TRUE(
      Stops(rig.RunSeeds(Grid(500, 1), {Out(y)}), kRace,
            "bytes [0, 4) of argument 0\n  written by thread (0, 0, 0) of "
            "block (0, 0, 0)"));
}

TEST(RaceTest, NeighbouringBytesDoNotRace) {
  Rig rig(R"(KERNEL(char* y, int wide) {
    if (wide && threadIdx.x == 0) *(int4*)y = {9, 9, 9, 9};
    if (wide == 1) __syncthreads();
    y[threadIdx.x] = threadIdx.x;
  })");
  Ints y(16);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {Out(y), 0})));
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {Out(y), 1})));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {Out(y), 2}), kRace));
}

TEST(RaceTest, TheSameValueMayBeWrittenTwiceAndReadByItsWriters) {
  Rig rig(R"(KERNEL(int* y, int writers, int last) {
    __shared__ int s;
    if (threadIdx.x < writers) s = 7;
    asm volatile("" ::: "memory");
    y[0] = s;
    if (threadIdx.x == last) s = 8;
  })");
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(9, 128), {Out(y), 128, -1})));
  EXPECT_EQ(y, Ints{7});
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 128), {Out(y), 127, -1}), kRace));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 128), {Out(y), 128, 5}), kRace));
}

TEST(RaceTest, AtomicsRaceOnlyWithPlainAccessesAndOutsideTheirScope) {
  Rig rig(R"(KERNEL(int* y, int missing) {
    __shared__ int s;
    if (threadIdx.x == 0) s = 0;
    if (missing != 1) __syncthreads();
    atomicAdd(&s, 1);
    if (missing != 2) __syncthreads();
    if (threadIdx.x == 0) missing == 3 ? atomicAdd_block(y, s) : atomicAdd(y, s);
  })");
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(5, 64), {InOut(y), 0})));
  EXPECT_EQ(y, Ints{320});
  for (const int missing : {1, 2, 3}) {
    EXPECT_TRUE(Stops(rig.RunSeeds(Grid(5, 64), {InOut(y), missing}), kRace));
  }
}

// Every warp loads, as in Triton's code for a small tensor.
TEST(RaceTest, ALoadRacesOnlyIfItsValueIsUsed) {
  for (const auto& [use, is_clean] : {
           std::pair("@p0 st.u32 [d0], r2;", true),
           std::pair("@!p0 bra end; st.u32 [d0], r2; end:", true),
           std::pair("selp.b32 r2, r2, 9, p0; st.u32 [d1], r2;", true),
           std::pair("setp.ne.u32 p1, r2, 0; and.pred p1, p1, p0; @p1 st.u32 "
                     "[d0], 6;",
                     true),
           std::pair("setp.eq.u32 p1, r2, 0; or.pred p1, !p0, p1; @!p1 st.u32 "
                     "[d0], 6;",
                     true),
           std::pair(
               "setp.ne.u32 p1, r2, 0; or.pred p1, p0, p1; @p1 st.u32 [d1], 6;",
               false),
           std::pair("st.u32 [d1], r2;", false),
           std::pair("@p0 st.u32 [d0], r2; setp.eq.u32 p1, r2, 99; @p1 trap;",
                     false),
           std::pair("@p0 st.u32 [d0], r2; add.cc.u32 r3, r2, r2; addc.u32 r3, "
                     "0, 0; @!p0 st.u32 [d1], r3;",
                     false),
       }) {
    SCOPED_TRACE(use);
    Rig rig(PtxKernel(absl::StrCat(
        "mov.u32 r0, %tid.x; setp.lt.u32 p0, r0, 16; and.b32 r1, r0, 15;"
        "mad.wide.u32 d0, r1, 4, a; mad.wide.u32 d1, r0, 4, a; ld.u32 r2, "
        "[d0]; add.u32 r2, r2, 1;",
        use)));
    Ints y(128, 5);
    const Outcome outcome = rig.RunSeeds(Grid(1, 128), {InOut(y)});
    EXPECT_TRUE(is_clean ? IsClean(outcome) : Stops(outcome, kRace));
    EXPECT_TRUE(!is_clean || y[15] == 6) << "the update is made once";
  }
}

// The history is packed and renumbered on the way, and must lose nothing by
// that.
TEST(RaceTest, CheckingTakesAtMostFourTimesTheBytesTouched) {
  struct Pattern {
    const char* statement;
    int arrays;
  };
  constexpr int kBytes = 1 << 20;
  for (const auto& [type, size] :
       {std::pair("char", 1), std::pair("short", 2), std::pair("int", 4)}) {
    for (const auto& [statement, arrays] : {
             Pattern{"y[i] = i;", 1},
             Pattern{"y[i] += 1;", 1},
             Pattern{"y[i % 512 * (n / 512) + i / 512] = x[i];", 2},
         }) {
      SCOPED_TRACE(absl::StrCat(type, " ", statement));
      Rig rig(
          absl::StrCat("KERNEL(const ", type, "* x, ", type, "* y, int n) {",
                       "int i = blockIdx.x * 256 + threadIdx.x;",
                       "if (i == n) y[0] = 77; if (i < n) ", statement, "}"));
      Ints x(kBytes / 4);
      Ints y(kBytes / 4);
      const int n = kBytes / size;
      const Outcome outcome =
          rig.Run(Grid(n / 256 + 1, 256), {In(x), InOut(y), n});
      EXPECT_TRUE(Stops(outcome, kRace,
                        "written by thread (0, 0, 0) of block (0, 0, 0)"));
      EXPECT_LE(outcome.checking_bytes, 4 * arrays * kBytes);
    }
  }
}

TEST(RaceTest, ALongLoopDoesNotGrowTheHistory) {
  Rig rig(R"(KERNEL(int* y) {
    for (int i = 0; i < 50000; ++i) { ++y[0]; __syncthreads(); }
  })");
  Ints y(1);
  const Outcome outcome = rig.Run(Grid(1, 1), {InOut(y)});
  EXPECT_EQ(y[0], 50000);
  EXPECT_LT(outcome.checking_bytes, 300 << 10);
}

}  // namespace

}  // namespace sluice::sim::ptx
