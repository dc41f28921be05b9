// Handing data over with flags, locks, fences and asynchronous copies.

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/ptx/tests/rig.h"

namespace sluice::sim::ptx {
namespace {

using enum Fault::Kind;

struct Handoff {
  const char* send;
  const char* receive;
  bool is_ordered;
};

// Each block waits for the one before it, and reads what the first one wrote
// too.
TEST(HandoffTest, AFlagHandsDataOverOnlyWithAReleaseAndAnAcquire) {
  constexpr char kSet[] = "__threadfence(); *(volatile int*)f = 1;";
  constexpr char kWait[] = "while (!*(volatile int*)f); __threadfence();";
  constexpr char kRelease[] =
      "asm volatile(\"st.release.gpu.u32 [%0], 1;\" :: \"l\"(f) : \"memory\");";
  constexpr char kAcquire[] =
      "for (int v = 0; !v;) asm volatile(\"ld.acquire.gpu.u32 %0, [%1];\" : "
      "\"=r\"(v) : \"l\"(f) : \"memory\");";
  for (const auto& [send, receive, is_ordered] : {
           Handoff{kSet, kWait, true},
           Handoff{kRelease, kAcquire, true},
           Handoff{kRelease, kWait, true},
           Handoff{"__threadfence(); atomicAdd(f, 1);", kAcquire, true},
           Handoff{"*(volatile int*)f = 1;", kWait, false},
           Handoff{"__threadfence_block(); *(volatile int*)f = 1;", kWait,
                   false},
           Handoff{kSet, "while (!*(volatile int*)f);", false},
           Handoff{kSet, "while (!*(volatile int*)f); __threadfence_block();",
                   false},
       }) {
    SCOPED_TRACE(absl::StrCat(send, " ", receive));
    Rig rig(absl::StrCat(R"(KERNEL(int* y, int* flags) {
      int b = blockIdx.x, t = threadIdx.x;
      if (b > 0 && t == 0) { int* f = flags + b - 1; )",
                         receive, R"( }
      __syncthreads();
      y[b * 33 + t] = b == 0 ? 1 : y[b * 33 - 1 - t] + y[t];
      __syncthreads();
      if (t == 0) { int* f = flags + b; )",
                         send, "} }"));
    Ints y(100 * 33);
    Ints flags(100);
    const Outcome outcome = rig.RunSeeds(Grid(100, 33), {Out(y), InOut(flags)});
    EXPECT_TRUE(is_ordered ? IsClean(outcome) : Stops(outcome, kRace));
    EXPECT_TRUE(!is_ordered || y.back() == 100);
  }
}

TEST(HandoffTest, TheLastBlockMayReadWhatAllTheOthersWrote) {
  Rig rig(R"(KERNEL(int* parts, int* y, int late) {
    if (blockIdx.x != late) parts[blockIdx.x] = blockIdx.x;
    __threadfence();
    const bool last = atomicAdd(y, 1) == gridDim.x - 1;
    if (blockIdx.x == late) parts[blockIdx.x] = 0;
    if (!last) return;
    __threadfence();
    for (int i = 0; i < gridDim.x; ++i) y[1] += parts[i];
  })");
  Ints parts(3000);
  Ints y(2);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(3000, 1), {Out(parts), InOut(y), -1})));
  EXPECT_EQ(y[1], 3000 * 2999 / 2);
  y = {0, 0};
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(3000, 1), {Out(parts), InOut(y), 700}),
                    kRace, "bytes [2800, 2804)"));
}

TEST(HandoffTest, OneFenceBeforeTheCountIsEnoughAndTheLastMayResetIt) {
  Rig rig(R"(KERNEL(int* parts, int* y, int fences) {
    __shared__ bool last;
    if (threadIdx.x == 0) {
      parts[blockIdx.x] = 1;
      if (fences) __threadfence();
      last = atomicAdd(y, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!last) return;
    atomicAdd(y + 1, parts[threadIdx.x]);
    if (threadIdx.x == 0) y[0] -= gridDim.x;
  })");
  Ints parts(40);
  Ints y(2);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(40, 40), {Out(parts), InOut(y), 1})));
  EXPECT_EQ(y, (Ints{0, 40}));
  EXPECT_TRUE(
      Stops(rig.RunSeeds(Grid(40, 40), {Out(parts), InOut(y), 0}), kRace));
}

TEST(HandoffTest, AFlagThatWasSeenMayBeCleared) {
  Rig rig(R"(KERNEL(int* y, int waits) {
    if (blockIdx.x == 0) { *(volatile int*)y = 1; return; }
    while (waits && !*(volatile int*)y);
    y[0] = 2;
  })");
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(2, 1), {InOut(y), 1})));
  y = {0};
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(2, 1), {InOut(y), 0}), kRace));
}

TEST(HandoffTest, LanesOfOneWarpCanShareALock) {
  Rig rig(R"(KERNEL(int* y) {
    while (atomicCAS(y, 0, 1) != 0);
    __threadfence();
    ++y[1];
    __threadfence();
    atomicExch(y, 0);
  })");
  Ints y(2);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(3, 64), {InOut(y)})));
  EXPECT_EQ(y, (Ints{0, 192}));
}

TEST(HandoffTest, AnAsynchronousCopyMustBeWaitedFor) {
  Rig rig(R"(KERNEL(const int* x, int* y, int pending, int other) {
    __shared__ int s[2][32];
    const int t = threadIdx.x;
    for (int i = 0; i < 2; ++i) {
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;"
                   :: "l"(__cvta_generic_to_shared(&s[i][t])), "l"(x + t) : "memory");
    }
    if (pending == 1) asm volatile("cp.async.wait_group 1;" ::: "memory");
    if (pending == 2) asm volatile("cp.async.wait_group 2;" ::: "memory");
    y[t] = s[0][t ^ other];
  })");
  Ints x(32, 5);
  Ints y(32);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 32), {In(x), Out(y), 1, 0})));
  EXPECT_EQ(y, x);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 32), {In(x), Out(y), 2, 0}), kRace,
                    "still being copied"));
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 32), {In(x), Out(y), 1, 1}), kRace));
}

TEST(HandoffTest, ABarrierInSharedMemoryOrdersEachPhase) {
  Rig rig(R"(#include <cuda/barrier>
  #pragma nv_diag_suppress static_var_with_dynamic_init
  KERNEL(int* y, int waits) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int s[64];
    if (threadIdx.x == 0) init(&barrier, 64);
    __syncthreads();
    int value = threadIdx.x;
    for (int i = 0; i < 3; ++i) {
      s[threadIdx.x] = value;
      barrier.arrive_and_wait();
      value = s[(threadIdx.x + 1) % 64];
      if (waits) barrier.arrive_and_wait();
    }
    y[threadIdx.x] = value;
  })");
  Ints y(64);
  EXPECT_TRUE(IsClean(rig.RunSeeds(Grid(1, 64), {Out(y), 1})));
  EXPECT_EQ(y[62], 1);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {Out(y), 0}), kRace));
}

}  // namespace
}  // namespace sluice::sim::ptx
