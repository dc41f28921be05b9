// Capture and graphs, through the raw driver table.

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <thread>

#include "sluice/gpu/sim/tests/test_rig.h"

namespace sluice::sim {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

constexpr auto kLocal = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;

class GraphTest : public EverySchedule {
 protected:
  void Begin(CUstreamCaptureMode mode = kLocal) {
    ASSERT_EQ(cu_.stream_begin_capture(capture_, mode), CUDA_SUCCESS);
  }
  CUresult End() { return cu_.stream_end_capture(capture_, &graph_); }

  CUgraph Capture(const std::function<void()>& body) {
    Begin();
    body();
    EXPECT_EQ(End(), CUDA_SUCCESS);
    return graph_;
  }

  CUgraphExec Instantiate(const std::function<void()>& body) {
    CUgraphExec executable = nullptr;
    EXPECT_EQ(cu_.graph_instantiate(&executable, Capture(body), 0),
              CUDA_SUCCESS);
    EXPECT_EQ(cu_.graph_destroy(graph_), CUDA_SUCCESS);
    return executable;
  }

  // y = x + 1, under the name "step".
  CUgraphExec Step() {
    CUgraphExec executable = Instantiate([&] {
      rig_.notes->NameWork("step");
      rig_.Increment(capture_, y_, x_);
    });
    rig_.notes->NameWork("");
    return executable;
  }

  Rig rig_{Options()};
  gpu::Driver& cu_ = rig_.cu;
  CUstream compute_ = rig_.compute;
  CUstream capture_ = rig_.NewStream("capture");
  int32_t* x_ = rig_.Allocate(compute_);
  int32_t* y_ = rig_.Allocate(compute_);
  CUgraph graph_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(Seeds, GraphTest, testing::Range(0, 4));

TEST_P(GraphTest, CapturedWorkRunsAtEachLaunchAndOutlivesItsExecutable) {
  CUgraphExec twice = Instantiate([&] {
    rig_.Increment(capture_, y_, x_);
    rig_.Increment(capture_, x_, y_);
  });
  rig_.Fill(compute_, x_, 10);
  EXPECT_THAT(rig_.Values(compute_, x_), Each(10));
  for (int i = 0; i < 3; ++i) cu_.graph_launch(twice, compute_);
  cu_.graph_exec_destroy(twice);
  EXPECT_THAT(rig_.Values(compute_, x_), Each(16));
  EXPECT_EQ(rig_.Report(), "");
  EXPECT_EQ(cu_.graph_launch(twice, compute_), kFailed);
  EXPECT_THAT(rig_.Report(), HasSubstr("no live executable graph"));
}

TEST_P(GraphTest, ANodeRacesUnderItsOwnName) {
  CUgraphExec step = Step();
  rig_.Fill(compute_, x_, 1);
  rig_.Wait(rig_.upload, compute_);
  EXPECT_EQ(cu_.graph_launch(step, compute_), CUDA_SUCCESS);
  EXPECT_EQ(rig_.Fill(rig_.upload, x_, 2), kFailed);
  EXPECT_THAT(
      rig_.Report(),
      AllOf(HasSubstr("race"),
            HasSubstr("\"step\" (cuLaunchKernel) on stream \"compute\"")));
}

TEST_P(GraphTest, EachLaunchChecksForFreedMemory) {
  CUgraphExec step = Step();
  rig_.Fill(compute_, x_, 1);
  EXPECT_EQ(cu_.graph_launch(step, compute_), CUDA_SUCCESS);
  rig_.Free(y_, compute_);
  EXPECT_EQ(cu_.graph_launch(step, compute_), kFailed);
  EXPECT_THAT(rig_.Report(),
              AllOf(HasSubstr("use_after_free"), HasSubstr("\"step\"")));
}

TEST_P(GraphTest, ALaunchChecksForUnwrittenMemory) {
  EXPECT_EQ(cu_.graph_launch(Step(), compute_), kFailed);
  EXPECT_THAT(rig_.Report(),
              AllOf(HasSubstr("unwritten_read"), HasSubstr("\"step\"")));
}

TEST_P(GraphTest, ALaunchChecksThatItsCodeIsStillLoaded) {
  CUgraphExec step = Step();
  rig_.Fill(compute_, x_, 1);
  cu_.module_unload(rig_.devices[0].module);
  EXPECT_EQ(cu_.graph_launch(step, compute_), kFailed);
  EXPECT_THAT(rig_.Report(), HasSubstr("module has been unloaded"));
}

TEST_P(GraphTest, LaunchesOfOneExecutableAreOrderedAndThoseOfTwoAreNot) {
  const auto increment = [&] { rig_.Increment(capture_, x_, x_); };
  CUgraphExec first = Instantiate(increment);
  CUgraphExec second = Instantiate(increment);
  rig_.Fill(compute_, x_, 0);
  cu_.graph_launch(first, compute_);
  cu_.graph_launch(first, rig_.upload);
  EXPECT_THAT(rig_.Values(rig_.upload, x_), Each(2));
  cu_.graph_launch(first, compute_);
  EXPECT_EQ(rig_.Report(), "");
  EXPECT_EQ(cu_.graph_launch(second, rig_.upload), kFailed);
  EXPECT_THAT(rig_.Report(), HasSubstr("race"));
}

TEST_P(GraphTest, OnlyCapturedWaitsOrderBranches) {
  const auto fork = [&](int32_t* other) {
    return Instantiate([&] {
      rig_.Wait(rig_.upload, capture_);
      rig_.Fill(capture_, x_, 1);
      rig_.Fill(rig_.upload, other, 2);
      rig_.Wait(capture_, rig_.upload);
      rig_.Increment(capture_, x_, other);
    });
  };
  cu_.graph_launch(fork(y_), compute_);
  EXPECT_THAT(rig_.Values(compute_, x_), Each(3));
  EXPECT_EQ(cu_.graph_launch(fork(x_), compute_), kFailed);
  EXPECT_THAT(rig_.Report(), AllOf(HasSubstr("race"), HasSubstr("branch 1")));
}

TEST_P(GraphTest, AnUpdateChangesOnlyLaterLaunchesAndKeepsTheShape) {
  int32_t* pinned = rig_.Pin();
  const auto fill_and_copy = [&](int32_t* to, int32_t value) {
    rig_.Fill(capture_, to, value);
    rig_.Download(capture_, pinned, to);
  };
  CUgraphExec executable = Instantiate([&] { fill_and_copy(x_, 1); });
  const auto update = [&](const std::function<void()>& body) {
    CUgraphExecUpdateResultInfo info{};
    const CUresult result =
        cu_.graph_exec_update(executable, Capture(body), &info);
    EXPECT_EQ(result, info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS
                          ? CUDA_SUCCESS
                          : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    return info.result;
  };
  cu_.graph_launch(executable, compute_);
  EXPECT_EQ(update([&] { fill_and_copy(y_, 2); }),
            CU_GRAPH_EXEC_UPDATE_SUCCESS);
  EXPECT_EQ(update([&] { rig_.Fill(capture_, y_, 3); }),
            CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  EXPECT_EQ(update([&] {
              rig_.Fill(capture_, y_, 3);
              rig_.Increment(capture_, y_, y_);
            }),
            CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
  EXPECT_EQ(update([&] {
              rig_.Fill(capture_, y_, 3);
              rig_.Upload(capture_, y_, pinned);
            }),
            CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED);
  cu_.graph_launch(executable, compute_);
  EXPECT_THAT(rig_.Values(compute_, x_), Each(1));
  EXPECT_THAT(rig_.Values(compute_, y_), Each(2));
}

TEST_P(GraphTest, AnIllegalCallSpoilsTheCaptureWhichMustStillBeEnded) {
  CUevent outside = rig_.Record(compute_);
  CUgraphExec step = Step();
  const auto expect = [&](CUstreamCaptureMode mode, CUresult error,
                          const std::function<CUresult()>& illegal) {
    Begin(mode);
    EXPECT_EQ(illegal(), error);
    EXPECT_EQ(rig_.Fill(capture_, x_, 1),
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_EQ(cu_.stream_begin_capture(capture_, mode),
              CUDA_ERROR_ILLEGAL_STATE);
    EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_EQ(graph_, nullptr);
  };
  constexpr auto kRelaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
  constexpr auto kUnsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  void* memory = nullptr;
  expect(kLocal, kUnsupported,
         [&] { return cu_.mem_host_alloc(&memory, 8, 0); });
  expect(kRelaxed, kUnsupported,
         [&] { return cu_.stream_synchronize(capture_); });
  expect(kRelaxed, kUnsupported,
         [&] { return cu_.graph_launch(step, capture_); });
  expect(kRelaxed, CUDA_ERROR_INVALID_VALUE,
         [&] { return cu_.mem_free_async(Address(x_), capture_); });
  expect(kRelaxed, CUDA_ERROR_CAPTURED_EVENT,
         [&] { return cu_.event_query(rig_.Record(capture_)); });
  expect(kLocal, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
         [&] { return cu_.stream_wait_event(capture_, outside, 0); });
  expect(kLocal, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, [&] {
    rig_.Wait(rig_.upload, capture_);
    return cu_.stream_end_capture(rig_.upload, &graph_);
  });
  expect(kLocal, CUDA_ERROR_STREAM_CAPTURE_MERGE, [&] {
    cu_.stream_begin_capture(rig_.upload, kLocal);
    const CUresult result =
        cu_.stream_wait_event(capture_, rig_.Record(rig_.upload), 0);
    cu_.stream_end_capture(rig_.upload, &graph_);
    return result;
  });
  EXPECT_EQ(End(), CUDA_ERROR_ILLEGAL_STATE);

  Begin();
  rig_.Wait(rig_.upload, capture_);
  rig_.Fill(rig_.upload, x_, 1);
  EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  EXPECT_EQ(rig_.Report(), "");
}

TEST_P(GraphTest, OnlyTheGlobalModeRestrictsOtherThreads) {
  const auto elsewhere = [&](const std::function<CUresult()>& body) {
    CUresult result = CUDA_SUCCESS;
    std::jthread([&] {
      cu_.ctx_set_current(rig_.devices[0].context);
      result = body();
    }).join();
    return result;
  };
  const auto synchronize = [&] { return cu_.stream_synchronize(compute_); };
  Capture([&] { EXPECT_EQ(elsewhere(synchronize), CUDA_SUCCESS); });
  Begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_EQ(elsewhere(synchronize), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(elsewhere([&] { return End(); }),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_P(GraphTest, ARelaxedThreadMayMakeUnsafeCallsButNotWaitForTheContext) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  ASSERT_EQ(cu_.exchange_capture_mode(&mode), CUDA_SUCCESS);
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  Begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_EQ(cu_.stream_synchronize(compute_), CUDA_SUCCESS);
  EXPECT_EQ(End(), CUDA_SUCCESS);
  Begin(CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(cu_.ctx_synchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_P(GraphTest, GraphsThatOutliveTheirContextLeak) {
  Step();
  Capture([] {});
  rig_.ShutDown();
  EXPECT_THAT(rig_.Report(), HasSubstr("1 graph, 1 executable graph"));
}

}  // namespace
}  // namespace sluice::sim
