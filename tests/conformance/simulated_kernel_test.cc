// What the simulator finds inside a kernel, and what it refuses to load.

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/tests/conformance/launch_fixture.h"

namespace sluice::test {
namespace {

using Found = sim::Finding::Kind;
using testing::HasSubstr;

const KernelCode kFaulty = {.cuda_source =
                                R"(#define KERNEL extern "C" __global__ void
KERNEL no_barrier(const int* x, int* y) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = x[threadIdx.x] + threadIdx.x + 1;
  y[threadIdx.x] = tile[63 - threadIdx.x];
}
KERNEL blocks_collide(const int* x, int* y) { y[threadIdx.x] = blockIdx.x; }
KERNEL reads_past(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x + 1]; }
KERNEL writes_input(int* x, int* y) { y[threadIdx.x] = 0; if (threadIdx.x == 5) x[5] = 9; }
KERNEL reads_output(const int* x, int* y) { y[threadIdx.x] += 1; }
KERNEL writes_half(const int* x, int* y) { if (threadIdx.x < 32) y[threadIdx.x] = 1; }
KERNEL writes_rest(const int* x, int* y) { if (threadIdx.x >= 32) y[threadIdx.x] = 2; }
KERNEL copies(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x]; }
KERNEL misaligned(const char* x, int* y) { y[threadIdx.x] = *(const int*)(x + 2); }
KERNEL two_barriers(const int* x, int* y) {
  if (threadIdx.x < 3) { __syncthreads(); y[threadIdx.x] = 1; }
  else { y[threadIdx.x] = 2; __syncthreads(); }
}
KERNEL wrong_mask(const int* x, int* y) { y[threadIdx.x] = __shfl_sync(1, 7, 0); }
KERNEL spins(const volatile int* x, int* y) { while (x[0] == 0) {} }
KERNEL endless(const int* x, int* y) {
  for (unsigned i = 0; x[0] == 0; ++i) *(volatile int*)&y[threadIdx.x] = i;
}
KERNEL traps(const int* x, int* y) { if (threadIdx.x == 7) __trap(); y[threadIdx.x] = 0; }
KERNEL asserts(const int* x, int* y) { assert(x[0] == 1); y[threadIdx.x] = 0; }
KERNEL overruns(const int* x, int* y) {
  extern __shared__ int words[];
  y[threadIdx.x] = words[threadIdx.x] = 0;
}
KERNEL prints(int* y) { printf("thread %d has %.1f\n", threadIdx.x, 1.5); }
__device__ int calls = 10;
KERNEL counts_calls(int* y) { *y = ++calls; }
KERNEL has_static_shared(int* y) {
  __shared__ volatile int words[10240];
  words[*y] = 1;
}
)"};

std::string StoringPtx(std::string_view target, std::string_view directive,
                       std::string_view statement = "") {
  return absl::StrCat(".version 8.7\n.target ", target, R"(
.address_size 64
.visible .entry seven(.param .u64 out, .param .f32 unused) )",
                      directive, R"( {
  .reg .u64 address;
  )",
                      statement, R"(
  ld.param.u64 address, [out];
  st.global.u32 [address], 7;
  ret;
})");
}

class SimulatedKernels : public LaunchConformance {
 protected:
  using Body =
      std::function<void(ProgramBuilder&, Module, const Value&, const Value&)>;

  const Shape kWords = {ElementType::kS32, {64}};

  // Runs a program from "x", which holds zeros, to "y".
  absl::StatusOr<std::vector<int32_t>> RunFaulty(const Body& body) {
    Restart({.kernel_cache_dir = KernelCacheFolder()},
            {.instruction_limit = 100'000});
    ProgramBuilder b("faulty");
    const Value x = b.Parameter("x", kWords);
    const Value y = b.Temporary(kWords);
    body(b, b.AddModule(kFaulty), x, y);
    b.Result("y", y);
    const std::vector<int32_t> zeros(64);
    const auto input = Ok(client_->CopyFromHostBuffer(zeros.data(), kWords));
    SLUICE_ASSIGN_OR_RETURN(const Execution run,
                            Ok(client_->Load(b.Build()))->Execute({input}));
    SLUICE_ASSIGN_OR_RETURN(const Literal out, run[0]->ToLiteral().Await());
    return out.ToVector<int32_t>();
  }

  sim::Finding FindingOf(const Body& body) {
    const absl::Status status = RunFaulty(body).status();
    std::vector<sim::Finding> findings = simulator_->findings();
    simulator_.reset();
    EXPECT_EQ(findings.size(), 1) << status;
    findings.resize(1);
    EXPECT_TRUE(
        Fails(status, absl::StatusCode::kInternal, findings[0].message));
    return findings[0];
  }

  sim::Finding FindingOf(std::string_view kernel, int64_t blocks = 1) {
    const sim::Finding finding = FindingOf(
        [&](ProgramBuilder& b, Module module, const Value& x, const Value& y) {
          b.NameNext("the launch");
          b.Launch(module, kernel, {In(x), Out(y)},
                   {.grid = {blocks}, .block = {64}, .shared_bytes = 64});
        });
    EXPECT_EQ(finding.kernel, kernel);
    EXPECT_EQ(finding.operation.name, "the launch");
    EXPECT_THAT(finding.message, testing::StartsWith(KindName(finding.kind)));
    return finding;
  }

  absl::Status LoadPtx(const std::string& ptx,
                       const LaunchOptions& options = {},
                       const LaunchArgument& scalar = 1.0F) const {
    return LoadLaunch({.ptx = ptx}, "seven", kWords, options, {scalar})
        .status();
  }
};
// One schedule with graphs, and one without.
INSTANTIATE_TEST_SUITE_P(, SimulatedKernels, testing::Values(0, 1));

TEST_P(SimulatedKernels, AMissingBarrierIsARaceBetweenTwoSourceLines) {
  const sim::Finding race = FindingOf("no_barrier");
  EXPECT_EQ(race.kind, Found::kRace);
  ASSERT_TRUE(race.thread && race.earlier_thread);
  EXPECT_EQ(race.thread->thread[0] + race.earlier_thread->thread[0], 63);
  EXPECT_EQ(race.thread->source_file, "source.cu");
  EXPECT_THAT(
      (std::array{race.thread->source_line, race.earlier_thread->source_line}),
      testing::UnorderedElementsAre(6, 7));
  EXPECT_EQ(race.argument, -1);
}

TEST_P(SimulatedKernels, TwoBlocksRaceForAnOutput) {
  const sim::Finding race = FindingOf("blocks_collide", 2);
  EXPECT_EQ(race.kind, Found::kRace);
  EXPECT_EQ(race.buffer, "y");
  ASSERT_TRUE(race.thread && race.earlier_thread);
  EXPECT_NE(race.thread->block, race.earlier_thread->block);
}

TEST_P(SimulatedKernels, ABadAccessNamesItsBytesAndItsThread) {
  for (const auto& [kernel, kind, begin, thread] : {
           std::tuple("reads_past", Found::kOutOfRange, 256, 63),
           std::tuple("writes_input", Found::kUndeclaredWrite, 20, 5),
       }) {
    const sim::Finding finding = FindingOf(kernel);
    EXPECT_EQ(finding.kind, kind) << finding.message;
    ASSERT_TRUE(finding.thread);
    EXPECT_EQ(finding.thread->thread[0], thread);
    EXPECT_EQ(finding.buffer, "x");
    EXPECT_EQ(finding.argument, 0);
    EXPECT_EQ(finding.begin, begin);
    EXPECT_EQ(finding.end, begin + 4);
    EXPECT_THAT(finding.message, HasSubstr("\"x\" (argument 0)"));
  }
}

TEST_P(SimulatedKernels, EachOtherMistakeHasItsKind) {
  for (const auto& [kernel, kind] : {
           std::pair("reads_output", Found::kUnwrittenRead),
           std::pair("misaligned", Found::kMisaligned),
           std::pair("two_barriers", Found::kBarrierDivergence),
           std::pair("wrong_mask", Found::kMemberMask),
           std::pair("spins", Found::kEndlessSpin),
           std::pair("endless", Found::kLimit),
           std::pair("traps", Found::kTrap),
           std::pair("asserts", Found::kTrap),
           std::pair("overruns", Found::kOutOfRange),
       }) {
    const sim::Finding finding = FindingOf(kernel);
    EXPECT_EQ(finding.kind, kind) << finding.message;
    EXPECT_TRUE(finding.thread) << finding.message;
  }
}

TEST_P(SimulatedKernels, AnOutputMustBeWhole) {
  const sim::Finding finding = FindingOf("writes_half");
  EXPECT_EQ(finding.kind, Found::kUnwrittenOutput);
  EXPECT_EQ(finding.buffer, "y");
  EXPECT_EQ(finding.argument, 1);
  EXPECT_EQ(finding.begin, 128);
  EXPECT_EQ(finding.end, 256);
}

TEST_P(SimulatedKernels, WhatAnUpdateLeftUnwrittenStaysSoThroughACopy) {
  for (const bool by_kernel : {false, true}) {
    const sim::Finding finding = FindingOf([&](ProgramBuilder& b, Module module,
                                               const Value& x, const Value& y) {
      const Value half = b.Temporary(kWords);
      const Value copy = by_kernel ? b.Temporary(kWords) : y;
      b.Launch(module, "writes_half", {In(x), InOut(half)}, {.block = {64}});
      b.Copy(half, copy);
      if (!by_kernel) return;
      b.Launch(module, "copies", {In(copy), Out(y)}, {.block = {64}});
    });
    EXPECT_EQ(finding.kind, Found::kUnwrittenRead) << finding.message;
    EXPECT_EQ(finding.kernel, by_kernel ? "copies" : "");
    EXPECT_GE(finding.begin, 128);
  }
}

TEST_P(SimulatedKernels, UpdatesMayFillASliceBetweenThem) {
  std::vector<int32_t> expected(32, 1);
  expected.resize(64, 2);
  EXPECT_EQ(Ok(RunFaulty([](ProgramBuilder& b, Module module, const Value& x,
                            const Value& y) {
              for (const char* kernel : {"writes_half", "writes_rest"}) {
                b.Launch(module, kernel, {In(x), InOut(y)}, {.block = {64}});
              }
            })),
            expected);
}

TEST_P(SimulatedKernels, PrintfGoesToStdout) {
  testing::internal::CaptureStdout();
  Launch<int32_t>(kFaulty, "prints", 1);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "thread 0 has 1.5\n");
}

TEST_P(SimulatedKernels, EachDeviceHasItsOwnVariables) {
  const auto executable =
      Ok(LoadLaunch(kFaulty, "counts_calls", Shape(ElementType::kS32, {1})));
  const auto count_on = [&](Device& on) {
    return ReadAs<int32_t>(Ok(executable->Execute({}, {.device = &on}))[0])[0];
  };
  EXPECT_EQ(count_on(device()), 11);
  EXPECT_EQ(count_on(device()), 12);
  EXPECT_EQ(count_on(other_device()), 11);
}

TEST_P(SimulatedKernels, PtxAloneRuns) {
  EXPECT_EQ(Launch<int32_t>({.ptx = StoringPtx("sm_90a", "")}, "seven", 1, {},
                            {1.0F})[0],
            7);
}

TEST_P(SimulatedKernels, LoadingRefusesWhatTheDriverWould) {
  const std::string plain = StoringPtx("sm_80", "");
  EXPECT_TRUE(Fails(LoadPtx(StoringPtx("sm_100a", "")), kInvalid, "sm_100a"));
  EXPECT_TRUE(Fails(LoadPtx(StoringPtx("sm_80", "", "add.u64 address, r, 1;")),
                    kInvalid, "line 6"));
  EXPECT_TRUE(Fails(LoadPtx(plain, {}, 1), kInvalid,
                    "argument 1 is an integer of 32 bits, where the kernel "
                    "takes a float"));
  EXPECT_TRUE(
      Fails(LoadPtx(StoringPtx("sm_80", ".maxntid 8, 4"), {.block = {33}}),
            kInvalid, "33 threads, and the kernel allows 32"));
  const std::string exact = StoringPtx("sm_80", ".reqntid 32, 2");
  EXPECT_TRUE(Fails(LoadPtx(exact, {.block = {64}}), kInvalid,
                    "requires 32 by 2 by 1"));
  Ok(LoadPtx(exact, {.block = {32, 2}}));
}

TEST_P(SimulatedKernels, StaticSharedMemoryCountsTowardsTheLimit) {
  const auto load = [&](int64_t kib) {
    return LoadLaunch(kFaulty, "has_static_shared", kWords,
                      {.shared_bytes = kib << 10});
  };
  Ok(load(187));
  EXPECT_TRUE(Fails(load(188), kInvalid, "dynamic shared memory"));
}

TEST_P(SimulatedKernels, WhatTheEngineLacksIsRefusedByNameAndLine) {
  const absl::Status status =
      LoadPtx(StoringPtx("sm_90a", "", "wgmma.fence.sync.aligned;"));
  for (const char* part : {"'seven'", "wgmma", "line 6"}) {
    EXPECT_TRUE(Fails(status, absl::StatusCode::kUnimplemented, part));
  }
}

}  // namespace
}  // namespace sluice::test
