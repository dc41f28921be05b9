// Divergence, barriers, calls, and kernels that do not end well.

#include <bit>
#include <cfenv>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/tests/rig.h"

namespace sluice::sim::ptx {
namespace {

using enum Fault::Kind;

TEST(DivergenceTest, LanesMeetAgainWhateverTheOrderOfTheText) {
  // The loop's exit and the rare branch both stand where lanes would run ahead.
  Rig rig(PtxKernel(R"(
    mov.u32 r0, %tid.x; mov.u32 r1, r0; bra head;
    done: activemask.b32 r2; mad.wide.u32 a, r0, 4, a; st.u32 [a], r2; ret;
    head: setp.eq.u32 p0, r1, 0; @p0 bra done;
    setp.eq.u32 p1, r1, 3; @p1 bra rare;
    latch: sub.u32 r1, r1, 1; bra head;
    rare: add.u32 r3, r1, 1; bra latch;)"));
  Ints y(32);
  ASSERT_TRUE(IsClean(rig.RunSeeds(Grid(1, 32), {Out(y)})));
  EXPECT_EQ(y, Ints(32, -1));
}

TEST(DivergenceTest, LanesInDifferentBranchesCanShuffle) {
  Rig rig(PtxKernel(R"(
    mov.u32 r0, %tid.x; setp.lt.u32 p0, r0, 16; @p0 bra low;
    add.u32 r1, r0, 100; shfl.sync.bfly.b32 r2, r1, 16, 31, -1; bra out;
    low: shfl.sync.bfly.b32 r2, r0, 16, 31, -1;
    out: mad.wide.u32 a, r0, 4, a; st.u32 [a], r2;)"));
  Ints y(32);
  ASSERT_TRUE(IsClean(rig.RunSeeds(Grid(1, 32), {Out(y)})));
  EXPECT_EQ(y[1], 117);
  EXPECT_EQ(y[17], 1);
}

TEST(BarrierTest, NothingWaitsForAThreadThatHasReturned) {
  Rig rig(R"(KERNEL(int* y, int n) {
    if (threadIdx.x >= n) return;
    y[threadIdx.x] = __syncthreads_count(1) + __popc(__ballot_sync(~0u, 1));
  })");
  Ints y(40);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 128), {Out(y), 40})));
  EXPECT_EQ(y.front(), 72);
  EXPECT_EQ(y.back(), 48);
}

TEST(BarrierTest, ThreadsMayNotWaitAtDifferentBarriersOrGoRoundOne) {
  for (const char* otherwise :
       {"", "else { y[t] = 2; __syncthreads(); y[t] = 3; }"}) {
    Rig rig(absl::StrCat("KERNEL(int* y, int n) { int t = threadIdx.x;",
                         "if (t < n) __syncthreads();", otherwise,
                         "y[t] += 1; }"));
    Ints y(64);
    EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {InOut(y), 64})));
    for (const int n : {16, 32}) {
      EXPECT_TRUE(
          Stops(rig.RunSeeds(Grid(1, 64), {InOut(y), n}), kBarrierDivergence));
    }
  }
}

TEST(BarrierTest, ACountOfThreadsMustBeMet) {
  Rig rig(PtxKernel("bar.sync 1, 96;"));
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 96), {In(y)})));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {In(y)}), kBarrierDivergence,
                    "for 96 threads, and only 64 ever come"));
}

TEST(BarrierTest, AProducerNeedOnlyArrive) {
  Rig rig(R"(KERNEL(int* y) {
    __shared__ int s[32];
    const int lane = threadIdx.x % 32;
    for (int i = 0; i < 20; ++i) {
      if (threadIdx.x < 32) {
        s[lane] = i;
        asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
      } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        y[lane] += s[31 - lane];
        asm volatile("bar.arrive 2, 64;" ::: "memory");
      }
    }
  })");
  Ints y(32);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {InOut(y)})));
  EXPECT_EQ(y, Ints(32, 190));
}

TEST(MemberMaskTest, ItMustNameJustTheLanesThatTakePart) {
  Rig rig(R"(KERNEL(int* y, int mask, int waits) {
    int value = threadIdx.x;
    if (threadIdx.x < 16) value = __shfl_xor_sync(mask, value, 1);
    if (waits) __syncthreads();
    y[threadIdx.x] = value;
  })");
  Ints y(32);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 32), {Out(y), 0xffff, 1})));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 32), {Out(y), 0xff, 0}), kMemberMask,
                    "is lane 8, which its member mask 0x000000ff leaves out"));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 32), {Out(y), -1, 1}), kMemberMask,
                    "never all come"));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 32), {Out(y), -1, 0}), kMemberMask,
                    "went round"));
}

TEST(MemberMaskTest, AMatrixInstructionNeedsTheWholeWarp) {
  Rig rig(PtxKernel("movmatrix.sync.aligned.m8n8.trans.b16 r0, r1;"));
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 32), {In(y)})));
  EXPECT_TRUE(
      Stops(rig.Run(Grid(1, 31), {In(y)}), kBarrierDivergence, "all 32 lanes"));
}

TEST(SpinTest, BlocksCanWaitForAllThatAnH100Holds) {
  Rig rig(R"(KERNEL(int* y) {
    if (threadIdx.x == 0) {
      atomicAdd(y, 1);
      while (*(volatile int*)y < gridDim.x);
    }
    __syncthreads();
  })");
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.Run(Grid(264, 1024), {InOut(y)})));
  y = {0};
  EXPECT_TRUE(Stops(rig.Run(Grid(265, 1024), {InOut(y)}), kEndlessSpin,
                    "no more than these 264 blocks"));
}

TEST(SpinTest, ASpinThatCountsStillLetsLaterBlocksStart) {
  Rig rig(R"(KERNEL(int* y) {
    atomicAdd(y, 1);
    int tries = 0;
    while (*(volatile int*)y < gridDim.x) ++tries;
    y[1 + blockIdx.x] = tries;
  })");
  Ints y(21);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(20, 1), {InOut(y)})));
}

TEST(SpinTest, ALoopThatRepeatsItselfIsFoundAtOnce) {
  for (const char* loop :
       {"again: bra again;",
        "again: bar.sync 0; ld.volatile.u32 r0, [a]; xor.b32 r1, r1, 1; "
        "setp.eq.u32 p0, r0, 0; @p0 bra again;"}) {
    Rig rig(PtxKernel(loop));
    Ints y(1);
    EXPECT_TRUE(Stops(rig.RunSeeds(Grid(2, 64), {InOut(y)}), kEndlessSpin,
                      "PTX line 6"));
  }
}

TEST(SpinTest, AnyOtherEndlessKernelMeetsTheLimit) {
  Rig rig(R"(KERNEL(unsigned* y, int n) {
    unsigned value = 1;
    #pragma unroll 1
    for (int i = 0; i != n; i += 2) value = value * value + 3;
    y[blockIdx.x] = value;
  })");
  Ints y(50);
  Launch launch = Grid(50, 1);
  launch.instruction_limit = 1'000'000;
  EXPECT_TRUE(IsClean(rig.Run(launch, {Out(y), 20'000})));
  EXPECT_TRUE(Stops(rig.Run(launch, {Out(y), 1}), kLimit, "which is 1000000"));
}

TEST(CallTest, RecursionEndsOrOverflows) {
  Rig rig(
      R"(__device__ __noinline__ int F(int n) { return n < 2 ? n : F(n - 1) + F(n - 2); }
  KERNEL(int* y, int n) { y[threadIdx.x] = F(n + threadIdx.x); })");
  Ints y(8);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 8), {Out(y), 3})));
  EXPECT_EQ(y, (Ints{2, 3, 5, 8, 13, 21, 34, 55}));
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 8), {Out(y), 5000}), kLimit,
                    "overflows its stack"));
}

TEST(CallTest, RegistersFillTheStackToo) {
  std::string function = R"(.func f(.reg .b32 n) { .reg .pred p; .reg .b64 x;
    setp.eq.u32 p, n, 0; @p ret; sub.u32 n, n, 1; call f, (n);)";
  // Each constant has a register.
  for (int i = 0; i < 1000; ++i)
    absl::StrAppend(&function, "mov.b64 x, ", i, ";");
  Rig rig(PtxKernel("ld.u32 r0, [a]; call f, (r0);", function + "}"));
  Ints depth = {10};
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {In(depth)})));
  depth = {200};
  EXPECT_TRUE(
      Stops(rig.Run(Grid(1, 1), {In(depth)}), kLimit, "overflows its stack"));
}

TEST(CallTest, ABadFunctionPointerTraps) {
  Rig rig("KERNEL(void (**f)()) { f[0](); }");
  Ints pointer = {8, 0};
  EXPECT_TRUE(
      Stops(rig.Run(Grid(1, 1), {In(pointer)}), kTrap, "calls an address"));
}

TEST(CallTest, PrintfAndAssertWork) {
  Rig rig(R"(KERNEL(int n) {
    int count = printf("%d %5.2f|%-4s|%llx %c %u %*d %hd %% %q\n", -n, 2.5f, "ab",
                       1LL << 40, 'z', -1, 3, 7, 65535);
    printf("%d", count);
    assert(n != 2);
  })");
  EXPECT_EQ(rig.Run(Grid(1, 1), {1}).printed,
            "-1  2.50|ab  |10000000000 z 4294967295   7 -1 % %q\n9");
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 1), {2}), kTrap,
                    "fails the assertion `n != 2` of source.cu:5"));
}

TEST(VariableTest, TheyStartFromTheirValuesAndLast) {
  Rig rig(
      R"(__device__ int table[3] = {4, 5}; __device__ int* second = &table[1];
  KERNEL(int* y) { y[0] = ++*second + table[2]; })");
  Ints y(1);
  rig.Run(Grid(1, 1), {Out(y)});
  EXPECT_EQ(y[0], 6);
  rig.Run(Grid(1, 1), {Out(y)});
  EXPECT_EQ(y[0], 7);
}

TEST(RoundingTest, TheCallersModeIsNeitherUsedNorChanged) {
  Rig rig(PtxKernel("add.rn.f32 f0, 0f3F800000, 0f30000000; st.f32 [a], f0;"));
  Ints y(1);
  std::fesetround(FE_UPWARD);
  rig.Run(Grid(1, 1), {Out(y)});
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(y[0], 0x3f800000);
  EXPECT_EQ(mode, FE_UPWARD);
}

// The square of 1 + 2^-12 loses its last term, 2^-24, when it is rounded.
TEST(FusionTest, TheSeedFusesOnlyWhatHasNoRoundingMode) {
  const auto results = [](const char* code) {
    Rig rig(PtxKernel(
        absl::StrCat("mov.f32 f0, 0f3F800800; mov.f32 f1, 0f3F801000;", code,
                     "st.f32 [a], f0;")));
    std::set<float> seen;
    Ints y(1);
    for (Launch launch; launch.seed < 16; ++launch.seed) {
      rig.Run(launch, {Out(y)});
      seen.insert(std::bit_cast<float>(y[0]));
    }
    return seen;
  };
  using testing::ElementsAre;
  EXPECT_THAT(results("mul.f32 f0, f0, f0; sub.f32 f0, f0, f1;"),
              ElementsAre(0, 0x1p-24));
  EXPECT_THAT(results("mul.f32 f2, f0, f0; sub.f32 f0, f1, f2;"),
              ElementsAre(-0x1p-24, 0));
  EXPECT_THAT(
      results("mul.f32 f2, f0, f0; neg.f32 f1, f1; add.f32 f0, f1, f2;"),
      ElementsAre(0, 0x1p-24));
  EXPECT_THAT(
      results("mul.f32 f2, f0, f0; sub.f32 f0, f2, f1; neg.f32 f3, f2;"),
      ElementsAre(0));
  EXPECT_THAT(results("mul.rn.f32 f0, f0, f0; sub.f32 f0, f0, f1;"),
              ElementsAre(0));
  EXPECT_THAT(results("mul.f32 f0, f0, f0; sub.rn.f32 f0, f0, f1;"),
              ElementsAre(0));
  EXPECT_THAT(
      results("mul.f32 f2, f0, f0; mov.f32 f0, f1; sub.f32 f0, f2, f1;"),
      testing::Each(testing::AnyOf(0, 0x1p-24)));
}

}  // namespace

}  // namespace sluice::sim::ptx
