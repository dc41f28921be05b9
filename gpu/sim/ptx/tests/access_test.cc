// Accesses that leave their memory, break their declaration or find no value.

#include <string>
#include <utility>
#include <vector>

#include "sluice/gpu/sim/ptx/tests/rig.h"

namespace sluice::sim::ptx {
namespace {

using enum Fault::Kind;

TEST(AccessTest, AnOverrunIsSeenEvenWhereItLandsInAnotherArgument) {
  Rig rig(R"(KERNEL(const int* x, int* y, int n) {
    int sum = 0;
    for (const int* p = x + threadIdx.x; p < x + n; p += 4) sum += *p;
    y[threadIdx.x] = sum;
  })");
  Ints arena(12, 1);
  Argument x = In(arena);
  Argument y = InOut(arena);
  x.buffer.size = 32;
  y.buffer.data += 32;
  y.buffer.size = 16;
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 4), {x, y, 8})));
  EXPECT_TRUE(
      Stops(rig.Run(Grid(1, 4), {x, y, 9}), kOutOfRange,
            "thread (0, 0, 0) of block (0, 0, 0) reads bytes [32, 36) of "
            "argument 0, which has 32 bytes\n  at source.cu:3"));
}

TEST(AccessTest, APointerMayBeChosenAmongArgumentsOrComputedFromTwo) {
  Rig rig(R"(KERNEL(int* x, int* y) {
    (threadIdx.x == 0 ? x : y)[0] = 1;
    if (threadIdx.x == 0) *(int*)((long)x + ((long)y - (long)x) * blockDim.y + 4) = 2;
  })");
  Ints x(1);
  Ints y(2);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 2), {Out(x), Out(y)})));
  EXPECT_EQ(y, (Ints{1, 2}));
}

TEST(AccessTest, EverySpaceHasItsBounds) {
  Rig rig(R"(__device__ int g[4]; __constant__ int c[4];
  KERNEL(int* y, int space, int i) {
    __shared__ int s[4], next[4];
    extern __shared__ int d[];
    int l[4];
    for (int j = 0; j < 4; ++j) s[j] = next[j] = d[j] = l[j] = y[0] + j;
    int* spaces[] = {g, c, s, d, l, nullptr, next};
    y[0] = spaces[space][i];
  })");
  Ints y(1);
  Launch launch = Grid(1, 1);
  launch.shared_bytes = 16;
  for (int space = 0; space < 5; ++space) {
    EXPECT_TRUE(IsClean(rig.Run(launch, {InOut(y), space, 3})));
    EXPECT_TRUE(Stops(rig.Run(launch, {InOut(y), space, space == 4 ? 99 : 4}),
                      kOutOfRange));
  }
  launch.check = false;
  EXPECT_TRUE(
      Stops(rig.Run(launch, {InOut(y), 5, 1}), kOutOfRange, "4 bytes at 0x4"));
  EXPECT_TRUE(Stops(rig.Run(launch, {InOut(y), 0, -1}), kOutOfRange,
                    "bytes [-4, 0) of variable \"g\""));
}

TEST(AccessTest, AnInputMayBeWrittenOnlyWhereItIsAnOutputToo) {
  Rig rig("KERNEL(int* x, int* y) { y[0] = x[0]++; }");
  Ints x(1);
  Ints y(1);
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 1), {In(x), Out(y)}), kUndeclaredWrite,
                    "writes bytes [0, 4) of argument 0"));
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {In(x), Out(x)})));
}

TEST(AccessTest, AnInputRacesWithTheOutputThatItIs) {
  Rig rig(
      "KERNEL(const int* x, int* y) { y[threadIdx.x] = x[63 - threadIdx.x] + "
      "1; }");
  Ints x(64);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(1, 64), {In(x), Out(x)}), kRace));
}

TEST(AccessTest, AVectorMustBeAlignedAsAWhole) {
  Rig rig("KERNEL(int* y, int i) { *(int4*)(y + i) = {1, 2, 3, 4}; }");
  Ints y(8);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {InOut(y), 4})));
  EXPECT_TRUE(
      Stops(rig.Run(Grid(1, 1), {InOut(y), 2}), kMisaligned,
            "bytes [8, 24) of argument 0, whose address is no multiple of 16"));
}

TEST(AccessTest, UnwrittenMemoryMayNotBeRead) {
  Rig rig(R"(KERNEL(int* y, int how) {
    __shared__ int s[8];
    s[threadIdx.x] = 1;
    if (how == 1) y[0] += 1;
    if (how == 2) atomicAdd(y, 1);
    y[0] = s[how == 3 ? 5 : 0];
  })");
  Ints y(1);
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {Out(y), 0})));
  EXPECT_TRUE(IsClean(rig.Run(Grid(1, 1), {InOut(y), 1})));
  for (const int how : {1, 2}) {
    EXPECT_TRUE(Stops(rig.Run(Grid(1, 1), {Out(y), how}), kUnwrittenRead,
                      "argument 0"));
  }
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 1), {Out(y), 3}), kUnwrittenRead,
                    "bytes [20, 24) of shared variable"));
}

TEST(AccessTest, PaddingMayBeLoadedButNotUsed) {
  for (const auto& [stored, is_clean] :
       {std::pair("r0", true), std::pair("r1", true), std::pair("r2", false)}) {
    Rig rig(PtxKernel(
        std::string("st.shared.u32 [s], 1; st.shared.u8 [s + 4], 2;"
                    "ld.shared.v4.u32 {r0, r1, r2, r3}, [s]; st.u32 [a], ") +
            stored + ";",
        ".shared .align 16 .b8 s[16];"));
    Ints y(1);
    const Outcome outcome = rig.Run(Grid(1, 1), {Out(y)});
    EXPECT_TRUE(is_clean ? IsClean(outcome)
                         : Stops(outcome, kUnwrittenRead, "bytes [8, 12)"));
  }
}

TEST(AccessTest, ABlockDoesNotInheritSharedMemory) {
  Rig rig(R"(KERNEL(int* y) {
    __shared__ int s[2];
    s[blockIdx.x == 9] = 1;
    y[blockIdx.x] = s[threadIdx.x];
  })");
  Ints y(10);
  EXPECT_TRUE(Stops(rig.RunSeeds(Grid(10, 1), {Out(y)}), kUnwrittenRead,
                    "block (9, 0, 0)"));
}

TEST(AccessTest, AnOutputMustBeFilledAndAnUpdateSaysWhatIsLeft) {
  Rig rig("KERNEL(char* y) { if (threadIdx.x != 5) y[threadIdx.x] = -1; }");
  Ints y(1000);
  EXPECT_TRUE(Stops(rig.Run(Grid(1, 8), {Out(y)}), kUnwrittenOutput,
                    "bytes [5, 6) of argument 0"));
  Argument update = InOut(y);
  update.buffer.unwritten = {{2, 12}, {3000, 4000}};
  const Outcome outcome = rig.Run(Grid(1, 8), {update});
  ASSERT_TRUE(IsClean(outcome));
  EXPECT_EQ(outcome.unwritten[0],
            (std::vector<ByteRange>{{5, 6}, {8, 12}, {3000, 4000}}));
}

}  // namespace

}  // namespace sluice::sim::ptx
