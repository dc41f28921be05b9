// What NVIDIA's compiler and headers make of ordinary CUDA.

#include "sluice/gpu/sim/ptx/tests/rig.h"

namespace sluice::sim::ptx {
namespace {

using enum Fault::Kind;

TEST(GuessTest, OnlyTheLoadThatACasComparesMayMeetAtomics) {
  Rig rig(R"(KERNEL(int* y, int peeks) {
    int old = y[0], assumed;
    do {
      assumed = old;
      old = atomicCAS(y, assumed, assumed + 2);
    } while (old != assumed);
    if (peeks) y[1 + threadIdx.x] = y[peeks - 1];
  })");
  Ints y(65);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {InOut(y), 0})));
  EXPECT_EQ(y[0], 128);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {InOut(y), 1}), kRace));
}

TEST(BusyWaitTest, ALaneThatCountsItsTriesLetsTheOthersRun) {
  Rig rig(R"(KERNEL(int* y) {
    while (atomicCAS(y, 0, 1)) atomicAdd(y + 1, 1);
    atomicAdd(y + 2, 1);
    atomicExch(y, 0);
  })");
  Ints y(3);
  Launch launch = Grid(1, 4);
  launch.instruction_limit = 100'000;
  EXPECT_TRUE(IsClean(rig.RunSeeds(launch, {InOut(y)})));
  EXPECT_EQ(y[2], 4);
}

TEST(PointerTest, AFunctionThatItMayReachIsRefusedOnlyWhenCalled) {
  Rig rig(R"(__device__ int Keep(int* p) { return *p + 1; }
  __device__ int Drop(int* p) { free(p); return 0; }
  __device__ int (*table[])(int*) = {Keep, Drop};
  KERNEL(int* y, int which) { y[0] = table[which](y); })");
  Ints y = {4};
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {InOut(y), 0})));
  EXPECT_EQ(y[0], 5);
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 1), {InOut(y), 1}), kLimit,
                    "cannot run a call of free"));
}

TEST(PointerTest, ItIsInJustOneSpace) {
  Rig rig(
      R"(__device__ int before; __constant__ int fixed[2]; __device__ int after;
  KERNEL(int* y) {
    __shared__ int s;
    const void* volatile all[] = {y, &before, &after, &s, fixed, fixed + 1};
    const void* p = all[threadIdx.x];
    y[threadIdx.x] = __isGlobal(p) + 2 * __isShared(p) + 4 * __isConstant(p);
  })");
  Ints y(6);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 6), {Out(y)})));
  EXPECT_EQ(y, (Ints{1, 1, 1, 2, 4, 4}));
}

TEST(AllocaTest, ItsMemoryOutlastsCallsAndHasAnEnd) {
  Rig rig(
      PtxKernel(R"(ld.u32 r0, [a]; cvt.u64.u32 d0, r0;
    alloca.u64 d1, d0; st.local.u32 [d1 + 4], 5;
    alloca.u64 d2, d0, 16; st.local.u32 [d2 + 4], 6;
    call scribble; ld.local.u32 r1, [d1 + 4]; st.u32 [a], r1;)",
                ".func scribble() { .local .b64 l; st.local.b64 [l], 0; }"));
  Ints y = {8};
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {InOut(y)})));
  EXPECT_EQ(y[0], 5);
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 1), {InOut(y)}), kOutOfRange));
  y = {1 << 20};
  EXPECT_TRUE(
      Stops(rig.Run(Grid(1, 1), {InOut(y)}), kLimit, "overflows its stack"));
}

TEST(BroadcastTest, ItPassesOnWhatItsSourceAcquiredAndNoMore) {
  Rig rig(R"(KERNEL(int* y, int source, int read) {
    const int t = threadIdx.x;
    int seen = 0;
    if (t == 32) {
      y[1] = 7;
      __threadfence();
      atomicExch(y, 1);
    } else if (t == 0) {
      while (!(seen = atomicAdd(y, 0)));
      __threadfence();
      y[2] = 7;
    }
    if (t < 32) y[3 + t] = __shfl_sync(~0u, seen, source) + y[read];
  })");
  Ints y(35);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {InOut(y), 0, 1})));
  y = Ints(35);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {InOut(y), 1, 1}), kRace));
  y = Ints(35);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {InOut(y), 0, 2}), kRace));
}

TEST(ReservedMemoryTest, ItIsSharedAndApartFromTheKernelsOwn) {
  Rig rig(PtxKernel(R"(.shared .u32 own;
    mov.u32 r0, %reserved_smem_offset_1; st.shared.u32 [r0], 5;
    st.shared.u32 [own], 6; fence.proxy.async;
    mov.u32 r1, %reserved_smem_offset_1; ld.shared.u32 r2, [r1]; st.u32 [a], r2;)"));
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {Out(y)})));
  EXPECT_EQ(y[0], 5);
}

TEST(MemoryBarrierTest, ItMayBeEndedOnceOtherLanesHaveLookedAtIt) {
  Rig rig(
      PtxKernel(R"(.shared .b64 m; mov.u32 r0, %tid.x; setp.eq.u32 p0, r0, 0;
    @p0 mbarrier.init.shared.b64 [m], 1; bar.sync 0;
    mbarrier.test_wait.parity.shared.b64 p1, [m], 1;
    match.any.sync.b32 r1, 0, -1; @p0 mbarrier.inval.shared.b64 [m];)"));
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 32), {In(y)})));
}

TEST(TileTest, EveryShapeTypeAndLayoutGivesTheProduct) {
  Rig rig(R"(#include <mma.h>
  using namespace nvcuda::wmma;
  template <class Layout> constexpr bool kTurns = false;
  template <> constexpr bool kTurns<col_major> = true;
  template <int m, int n, int k, class Factor, class T, class Sum, class Layout>
  __device__ void Check(int* wrong) {
    constexpr bool turns = kTurns<Layout>;
    // Every stride is 48, which leaves gaps.
    __shared__ __align__(32) T a[32 * 48];
    __shared__ __align__(32) Sum c[32 * 48];
    const auto at = [](int i, int j) { return turns ? j * 48 + i : i * 48 + j; };
    for (int i = threadIdx.x; i < 32 * 48; i += 32) {
      a[i] = T(i % 11 - 3.f);
      c[i] = Sum(i % 7 + 0.f);
    }
    fragment<matrix_a, m, n, k, Factor, Layout> left;
    fragment<matrix_b, m, n, k, Factor, Layout> right;
    fragment<accumulator, m, n, k, Sum> sum;
    __syncwarp();
    load_matrix_sync(left, a, 48);
    load_matrix_sync(right, a, 48);
    load_matrix_sync(sum, c, 48, turns ? mem_col_major : mem_row_major);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 48, turns ? mem_col_major : mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x; i < m * n; i += 32) {
      float expected = at(i / n, i % n) % 7;
      for (int j = 0; j < k; ++j) {
        expected += float(a[at(i / n, j)]) * float(a[at(j, i % n)]);
      }
      if (float(c[at(i / n, i % n)]) != expected) atomicAdd(wrong, 1);
    }
  }
  KERNEL(int* y) {
    if (blockIdx.x == 0) Check<16, 16, 16, half, half, float, row_major>(y);
    if (blockIdx.x == 1) Check<32, 8, 16, half, half, half, col_major>(y + 1);
    if (blockIdx.x == 2) Check<8, 32, 16, signed char, signed char, int, col_major>(y + 2);
    if (blockIdx.x == 3) Check<32, 8, 16, nv_bfloat16, nv_bfloat16, float, row_major>(y + 3);
    if (blockIdx.x == 4) Check<16, 16, 8, precision::tf32, float, float, col_major>(y + 4);
  })");
  Ints y(5);
  EXPECT_TRUE(IsClean(rig.Run(Grid(5, 32), {InOut(y)})));
  EXPECT_EQ(y, Ints(5));
}

}  // namespace
}  // namespace sluice::sim::ptx
