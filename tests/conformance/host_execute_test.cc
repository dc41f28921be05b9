// HostExecuteStart and HostExecuteDone.

#include <atomic>
#include <cstdlib>
#include <functional>
#include <latch>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "sluice/tests/conformance/fixture.h"

namespace sluice::test {
namespace {

using testing::HasSubstr;

SLUICE_CONFORMANCE_SUITE(HostExecute);

Value Offload(ProgramBuilder& b, const char* function, const Value& x) {
  return b.HostExecuteDone(b.HostExecuteStart(function, {x}))[0];
}

// Starts `calls` calls on x = 1, 2, 4, ..., and then finishes them all, keeping
// the results in order.
void BuildPipeline(ProgramBuilder& b, const char* function, int calls,
                   bool pure, MemoryKind kind = MemoryKind::kDevice) {
  const Value x = b.Parameter("x", F32({1}), {.donatable = true});
  const Value argument = b.Temporary(F32({1}), kind);
  const Value result = b.Temporary(F32({1}), kind);
  const Value out = b.Temporary(F32({calls}));
  Pending pending;
  b.Loop(calls, [&] {
    b.Copy(x, argument);
    pending =
        b.HostExecuteStart(function, {argument}, {{{result}}, calls, pure});
    b.Kernel("add", {x, x}, {x});
  });
  for (int i = 0; i < calls; ++i) {
    b.Copy(b.HostExecuteDone(pending)[0], b.Slice(out, 4 * i, F32({1})));
  }
  b.Result("out", out);
}

TEST_P(HostExecute, TheFunctionSeesEarlierWorkAndLaterWorkSeesItsResults) {
  const auto program = Load([](ProgramBuilder& b) {
    const Value x = b.Parameter("x", F32({2}));
    b.Result("out", b.Multiply(Offload(b, "increment", b.Add(x, x)), x));
  });
  for (const auto strategy :
       {OffloadStrategy::kDeferred, OffloadStrategy::kBlocking}) {
    EXPECT_EQ(Read(Ok(program->Execute({Upload({1, 2})},
                                       {.offload_strategy = strategy}))[0]),
              (Floats{3, 10}));
  }
}

TEST_P(HostExecute, WorkBetweenStartAndDoneOverlapsWithTheFunction) {
  HeldFunction held(*client_, "held");
  Promise<float> seen;
  Ok(client_->registry().AddHostFunction("report", [&](const HostCall& call) {
    seen.Set(call.arguments[0].as<float>()[1]);
    return Increment(call);
  }));
  const auto program = Load([](ProgramBuilder& b) {
    const Value x = b.Parameter("x", F32({2}));
    const Pending slow = b.HostExecuteStart("held", {x});
    const Value meanwhile = Offload(b, "report", b.Add(x, x));
    b.Result("out", b.Add(b.HostExecuteDone(slow)[0], meanwhile));
  });
  const Future<float> reported = seen.future();
  const Execution run = Ok(program->Execute({Upload({1, 2})}));
  EXPECT_EQ(Ok(reported.Await()), 4);
  EXPECT_EQ(held.returned(), 0);
  held.Release();
  EXPECT_EQ(Read(run[0]), (Floats{5, 8}));
}

TEST_P(HostExecute, ExecuteReturnsAndAnotherRunCompletesWhileAFunctionIsHeld) {
  Restart({.max_runs_in_flight = 1});
  HeldFunction held(*client_, "held");
  const Ref<Buffer> x = Upload({1, 2});
  const auto program = LoadOffload("held");
  const Execution suspended[] = {Ok(program->Execute({x})),
                                 Ok(program->Execute({x}))};
  held.WaitUntilEntered(2);
  EXPECT_EQ(Read(Ok(LoadDouble()->Execute({x}))[0]), (Floats{2, 4}));
  EXPECT_EQ(Read(Ok(LoadOffload("increment")->Execute({x}))[0]),
            (Floats{2, 3}));
  EXPECT_FALSE(suspended[0].GetReadyFuture().IsReady());
  held.Release();
  for (const Execution& run : suspended)
    EXPECT_EQ(Read(run[0]), (Floats{2, 3}));
}

TEST_P(HostExecute, TheBlockingStrategyWaitsAtDoneOnTheCallingThread) {
  HeldFunction held(*client_, "held");
  const auto program = LoadOffload("held");
  TestThread caller([&] {
    const auto run = program->Execute(
        {Upload({1, 2})}, {.offload_strategy = OffloadStrategy::kBlocking});
    EXPECT_EQ(Read(Ok(run)[0]), (Floats{2, 3}));
  });
  held.WaitUntilEntered();
  EXPECT_TRUE(caller.Blocks());
  EXPECT_THAT(client_->DescribeRuns(),
              testing::ElementsAre(HasSubstr("thunk 'done'")));
  held.Release();
}

TEST_P(HostExecute, TheFunctionIsToldItsDeviceAndAUniqueRunId) {
  Ok(client_->registry().AddHostFunction("identify", [](const HostCall& call) {
    EXPECT_TRUE(ThisThreadIsInsideHostCallback());
    call.results[0].as<float>()[0] = call.run.device_ordinal;
    call.results[0].as<float>()[1] = call.run.run_id % 1'000'000;
    return absl::OkStatus();
  }));
  const auto program = LoadOffload("identify");
  std::vector<Execution> runs;
  for (int i = 0; i < 20; ++i) {
    runs.push_back(Ok(program->Execute({Upload(
        {0, 0}, &(i % 2 ? device() : other_device()).memory_space())})));
  }
  std::set<uint64_t> ids;
  for (const Execution& run : runs) {
    EXPECT_TRUE(ids.insert(run.run_id()).second);
    EXPECT_EQ(Read(run[0]), (Floats{1.0f * run[0]->device().ordinal(),
                                    1.0f * (run.run_id() % 1'000'000)}));
  }
}

TEST_P(HostExecute, APairWorksInALoop) {
  const auto program = Load([](ProgramBuilder& b) {
    const Value x = b.Parameter("x", F32({1}), {.donatable = true});
    b.Loop(300, [&] { b.Copy(Offload(b, "increment", x), x); });
    b.Result("x", x);
  });
  EXPECT_EQ(Read(Ok(program->Execute({Upload({0})}))[0]), Floats{300});
}

TEST_P(HostExecute, DeepCallsRunOneAtATimeAndDoneTakesTheOldest) {
  std::atomic<int> running = 0;
  float last = 0;
  Ok(client_->registry().AddHostFunction("serial", [&](const HostCall& call) {
    EXPECT_EQ(++running, 1);
    const float x = call.arguments[0].as<float>()[0];
    EXPECT_GT(x, std::exchange(last, x));
    std::this_thread::yield();
    --running;
    return Increment(call);
  }));
  for (const MemoryKind kind : kAllMemoryKinds) {
    last = 0;
    const auto program = Load(
        [&](ProgramBuilder& b) { BuildPipeline(b, "serial", 4, false, kind); });
    EXPECT_EQ(Read(Ok(program->Execute({Upload({1})}))[0]),
              (Floats{2, 3, 5, 9}));
  }
}

TEST_P(HostExecute, DeepCallsOfAPureFunctionRunTogether) {
  HeldFunction held(*client_, "held");
  const auto program =
      Load([](ProgramBuilder& b) { BuildPipeline(b, "held", 3, true); });
  const Execution run = Ok(program->Execute({Upload({1})}));
  held.WaitUntilEntered(3);
  held.Release();
  EXPECT_EQ(Read(run[0]), (Floats{2, 3, 5}));
}

TEST_P(HostExecute, HostSlicesAreUsedInPlace) {
  Ok(client_->registry().AddHostFunction("where", [](const HostCall& call) {
    call.results[0].as<void*>()[0] = call.arguments[0].data();
    return absl::OkStatus();
  }));
  for (const MemoryKind kind :
       {MemoryKind::kPinnedHost, MemoryKind::kUnpinnedHost}) {
    const auto program = Load([&](ProgramBuilder& b) {
      const Value out = b.Temporary(Shape(ElementType::kU64, {}), kind);
      b.HostExecuteDone(b.HostExecuteStart(
          "where", {b.Parameter("x", F32({2}), {kind})}, {{{out}}}));
      b.Result("out", out);
    });
    const Ref<Buffer> x = Upload({1, 2}, &space(kind));
    const Literal address =
        Ok(Ok(program->Execute({x}))[0]->ToLiteral().Await());
    EXPECT_EQ(
        reinterpret_cast<void*>(Ok(address.ToVector<uint64_t>())[0]),
        Ok(Ok(x->AcquireExternalReference())->raw_buffer().GetHostPointer()));
  }
}

TEST_P(HostExecute, DeviceSlicesAreStagedThroughTheUsersAllocator) {
  struct Heap : HostOffloadingAllocator {
    absl::StatusOr<void*> Allocate(size_t size) override {
      if (fail) return Boom();
      ++live;
      return last = std::aligned_alloc(64, size);
    }
    void Deallocate(void* data, size_t) override {
      std::free(data);
      --live;
    }
    std::atomic<int> live = 0;
    void* last = nullptr;
    bool fail = false;
  };
  const auto heap = std::make_shared<Heap>();
  Ok(client_->registry().AddHostFunction("check", [heap](const HostCall& call) {
    EXPECT_EQ(call.arguments[0].data(), heap->last);
    return Increment(call);
  }));
  const auto program =
      Ok(client_->Load(LoadOffload("check")->program(), {heap}));
  EXPECT_EQ(Read(Ok(program->Execute({Upload({1, 2})}))[0]), (Floats{2, 3}));
  WaitUntil([&] { return heap->live == 0; });
  heap->fail = true;
  EXPECT_EQ(Ok(program->Execute({Upload({1, 2})})).GetReadyFuture().Await(),
            Boom());
}

TEST_P(HostExecute, AFunctionMayHaveNoArgumentsAndNoResults) {
  std::atomic<int> calls = 0;
  Ok(client_->registry().AddHostFunction("count", [&](const HostCall& call) {
    for (const HostArray& result : call.results) result.as<float>()[0] = 7;
    ++calls;
    return absl::OkStatus();
  }));
  const auto program = Load([](ProgramBuilder& b) {
    const Value out = b.Temporary(F32({1}));
    b.HostExecuteDone(b.HostExecuteStart("count", {}));
    b.HostExecuteDone(b.HostExecuteStart("count", {}, {{{out}}}));
    b.HostExecuteDone(
        b.HostExecuteStart("count", {out}, {std::vector<Value>()}));
    b.Result("out", out);
  });
  EXPECT_EQ(Read(Ok(program->Execute({}))[0]), Floats{7});
  EXPECT_EQ(calls, 3);
}

TEST_P(HostExecute, AResultMayAliasADeviceArgumentThatTheFunctionStillReads) {
  Ok(client_->registry().AddHostFunction("swap", [](const HostCall& call) {
    for (const int i : {0, 1}) {
      call.results[0].as<float>()[i] = call.arguments[0].as<float>()[1 - i];
    }
    return absl::OkStatus();
  }));
  const auto program = Load([](ProgramBuilder& b) {
    const Value x = b.Parameter("x", F32({2}), {.donatable = true});
    b.Result("x",
             b.HostExecuteDone(b.HostExecuteStart("swap", {x}, {{{x}}}))[0]);
  });
  EXPECT_EQ(Read(Ok(program->Execute({Donate(Upload({1, 2}))}))[0]),
            (Floats{2, 1}));
}

TEST_P(HostExecute, AWrongCountOrShapeIsRefusedAtLoad) {
  Ok(client_->registry().AddHostFunction(
      "typed", Increment, HostSignature{{F32({2})}, {F32({2})}}));
  const Program nested = LoadDouble()->program();
  const auto load = [&](const auto& target, const std::vector<Shape>& shapes) {
    ProgramBuilder b("test");
    std::vector<Value> arguments;
    for (const Shape& shape : shapes) arguments.push_back(b.Temporary(shape));
    b.HostExecuteDone(b.HostExecuteStart(target, arguments));
    return client_->Load(b.Build());
  };
  for (const auto& shapes :
       {std::vector{F32({3})}, std::vector{F32({2}), F32({2})}}) {
    EXPECT_TRUE(Fails(load("typed", shapes), kInvalid,
                      "expected (f32[2]) -> (f32[2])"));
    EXPECT_TRUE(
        Fails(load(nested, shapes), kInvalid, "expected (f32[2]) -> (f32[2])"));
  }
  EXPECT_TRUE(Fails(load("nope", {}), absl::StatusCode::kNotFound,
                    "unknown host function 'nope'"));
}

TEST_P(HostExecute, NestedProgramsRunOnTheHostAndReturnTheirResultsInOrder) {
  ProgramBuilder inner("inner");
  const Value in = inner.Parameter("in", F32({2}), {.donatable = true});
  inner.Result("incremented", Offload(inner, "increment", in));
  inner.Kernel("multiply", {in, in}, {in});
  inner.Result("squared", in);
  ProgramBuilder middle("middle");
  const auto pair = middle.HostExecuteDone(middle.HostExecuteStart(
      Ok(inner.Build()), {middle.Parameter("in", F32({2}))}));
  middle.Result("second", pair[1]);
  middle.Result("first", pair[0]);

  Restart({.device_threads = 1, .host_threads = 1, .staging_limit = 0});
  const auto program = Load([&](ProgramBuilder& b) {
    const Value misaligned = b.Slice(b.Parameter("x", F32({3})), 4, F32({2}));
    const auto out =
        b.HostExecuteDone(b.HostExecuteStart(Ok(middle.Build()), {misaligned}));
    b.Result("squared", out[0]);
    b.Result("incremented", out[1]);
  });
  const Ref<Buffer> x = Upload({0, 3, 4});
  const Execution run = Ok(program->Execute({x}));
  EXPECT_EQ(Read(run[0]), (Floats{9, 16}));
  EXPECT_EQ(Read(run[1]), (Floats{4, 5}));
  EXPECT_EQ(Read(x), (Floats{0, 3, 4}));
}

// Where a nested program of two arguments and two results puts each result:
// at one of four places in a pinned array, of which the first two hold the
// arguments.
struct NestedPlaces {
  int first;
  int second;
};

TEST_P(HostExecute, ANestedProgramIsRightWhereverItsResultsLie) {
  using Body = std::function<void(ProgramBuilder&, Value, Value)>;
  struct Case {
    Body body;
    float first;  // Given the arguments 2 and 5.
    float second;
    bool donatable = false;
  };
  const auto copy = [](ProgramBuilder& b, const Value& x) {
    const Value same = b.Temporary(x.shape());
    b.Copy(x, same);
    return same;
  };
  const Case cases[] = {
      {[](ProgramBuilder& b, const Value& x, const Value& y) {
         b.Result("first", b.Add(x, x));
         b.Result("second", b.Add(y, y));
       },
       4, 10},
      // Both arguments are read again after the first result is written.
      {[](ProgramBuilder& b, const Value& x, const Value& y) {
         const Value sum = b.Add(x, y);
         b.Result("first", sum);
         b.Result("second", b.Add(b.Add(sum, x), y));
       },
       7, 14},
      {[&](ProgramBuilder& b, const Value& x, const Value& y) {
         b.Result("first", copy(b, y));
         b.Result("second", copy(b, x));
       },
       5, 2},
      {[&](ProgramBuilder& b, const Value& x, const Value& y) {
         const Value sum = copy(b, y);
         b.Loop(3, [&] { b.Kernel("add", {sum, x}, {sum}); });
         b.Result("first", sum);
         b.Result("second", Offload(b, "increment", x));
       },
       11, 3},
      {[](ProgramBuilder& b, const Value& x, const Value& y) {
         b.Kernel("add", {x, y}, {x});
         b.Kernel("add", {x, y}, {y});
         b.Result("first", x);
         b.Result("second", y);
       },
       7, 12, true},
  };
  for (const int64_t size : {3, 4}) {  // Slices of three are misaligned.
    const Shape shape = F32({size});
    const auto spread = [size](const Floats& values) {
      Floats all;
      for (const float value : values) all.insert(all.end(), size, value);
      return all;
    };
    for (const auto& [body, first, second, donatable] : cases) {
      ProgramBuilder inner("inner");
      const Value x = inner.Parameter("x", shape, {.donatable = donatable});
      body(inner, x, inner.Parameter("y", shape, {.donatable = donatable}));
      const Program nested = Ok(inner.Build());
      for (const NestedPlaces places :
           {NestedPlaces{0, 1}, {1, 0}, {2, 3}, {2, 0}, {1, 3}}) {
        const auto program = Load([&](ProgramBuilder& b) {
          const Value all = b.Parameter("all", F32({4 * size}),
                                        {MemoryKind::kPinnedHost, true});
          const auto at = [&](int i) {
            return b.Slice(all, 4 * size * i, shape);
          };
          b.HostExecuteDone(b.HostExecuteStart(
              nested, {at(0), at(1)},
              {.results = {{at(places.first), at(places.second)}}}));
          b.Result("all", all);
        });
        Floats values = {2, 5, -1, -1};
        const Ref<Buffer> all =
            Upload(spread(values), &space(MemoryKind::kPinnedHost));
        values[places.first] = first;
        values[places.second] = second;
        EXPECT_EQ(Read(Ok(program->Execute({Donate(all)}))[0]), spread(values))
            << nested.ToString() << places.first << " " << places.second;
      }
    }
  }
}

TEST_P(HostExecute, ANestedProgramWorksInTheCallersOwnMemory) {
  std::vector<void*> seen;
  Ok(client_->registry().AddHostFunction("look", [&](const HostCall& call) {
    for (const HostArray& x : call.arguments) seen.push_back(x.data());
    return absl::OkStatus();
  }));
  const auto look = [](ProgramBuilder& b, const std::vector<Value>& values) {
    b.HostExecuteDone(
        b.HostExecuteStart("look", values, {.results = std::vector<Value>()}));
  };
  const Shape shape = F32({4});
  ProgramBuilder inner("inner");
  const Value weights = inner.Parameter("weights", shape);
  const Value momentum = inner.Parameter("momentum", shape);
  const Value faster = inner.Add(momentum, weights);
  const Value moved = inner.Add(weights, faster);
  const Value twice = inner.Add(moved, moved);
  inner.Result("twice", twice);
  inner.Result("momentum", faster);
  inner.Result("weights", moved);
  look(inner, {twice, faster, moved});
  const auto program = Load([&](ProgramBuilder& b) {
    const Value all =
        b.Parameter("all", F32({12}), {MemoryKind::kPinnedHost, true});
    const auto at = [&](int i) { return b.Slice(all, 16 * i, shape); };
    const std::vector<Value> results = {at(2), at(1), at(0)};
    b.HostExecuteDone(b.HostExecuteStart(Ok(inner.Build()), {at(0), at(1)},
                                         {.results = results}));
    look(b, results);
    b.Result("all", all);
  });
  const Ref<Buffer> all =
      Upload(Floats(12, 1), &space(MemoryKind::kPinnedHost));
  EXPECT_EQ(Read(Ok(program->Execute({Donate(all)}))[0]),
            (Floats{3, 3, 3, 3, 2, 2, 2, 2, 6, 6, 6, 6}));
  ASSERT_EQ(seen.size(), 6);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(seen[i], seen[i + 3]) << i;
}

TEST_P(HostExecute, ANestedProgramMayBeGivenItsResultsMemoryTwice) {
  ProgramBuilder inner("inner");
  const Value x = inner.Parameter("x", F32({2}));
  const Value y = inner.Parameter("y", F32({2}));
  const Value sum = inner.Add(x, x);
  inner.Kernel("add", {sum, y}, {sum});
  inner.Result("sum", sum);
  const auto program = Load([&](ProgramBuilder& b) {
    const Value v = b.Parameter("v", F32({2}), {MemoryKind::kPinnedHost, true});
    b.HostExecuteDone(
        b.HostExecuteStart(Ok(inner.Build()), {v, v}, {.results = {{v}}}));
    b.Result("v", v);
  });
  const Ref<Buffer> v = Upload({1, 2}, &space(MemoryKind::kPinnedHost));
  EXPECT_EQ(Read(Ok(program->Execute({Donate(v)}))[0]), (Floats{3, 6}));
}

TEST_P(HostExecute, ANestedFunctionCannotWaitForTheOuterRun) {
  Promise<Ref<Buffer>> outer;
  Ok(client_->registry().AddHostFunction(
      "wait", [result = outer.future()](auto&) {
        return Ok(result.Await())->GetReadyFuture().Await();
      }));
  const Program nested = LoadOffload("wait")->program();
  const auto program = Load([&](ProgramBuilder& b) {
    b.Result("out", b.HostExecuteDone(b.HostExecuteStart(
                        nested, {b.Parameter("x", F32({2}))}))[0]);
  });
  const Execution run = Ok(program->Execute({Upload({1, 2})}));
  outer.Set(run[0]);
  EXPECT_TRUE(Fails(run.GetReadyFuture().Await(), kPrecondition,
                    "itself waits for that run"));
  client_.reset();
}

TEST_P(HostExecute, AFailureOrAnExceptionFailsTheOutputsAndSkipsTheRest) {
  Ok(client_->registry().AddHostFunction("fail", [](auto&) { return Boom(); }));
  Ok(client_->registry().AddHostFunction("throw", [](auto&) -> absl::Status {
    throw std::runtime_error("oops");
  }));
  HeldFunction later(*client_, "later");
  const auto outcome = [&](const char* function) {
    const Execution run =
        Ok(Load([&](ProgramBuilder& b) {
             const Value x = b.Parameter("x", F32({2}));
             b.Result("early", b.Add(x, x));
             b.Result("late", Offload(b, "later", Offload(b, function, x)));
           })->Execute({Upload({1, 2})}));
    EXPECT_EQ(run[0]->GetReadyFuture().Await(),
              run[1]->GetReadyFuture().Await());
    return run[0]->GetReadyFuture().Await();
  };
  EXPECT_EQ(outcome("fail"), Boom());
  EXPECT_TRUE(
      Fails(outcome("throw"), absl::StatusCode::kUnknown, "threw: oops"));
  WaitForMemory(0);
  EXPECT_EQ(later.entered(), 0);
}

TEST_P(HostExecute, AFailureKeepsTheMemoryOfFunctionsThatAreStillRunning) {
  HeldFunction held(*client_, "held");
  Ok(client_->registry().AddHostFunction("fail", [&](auto&) {
    held.WaitUntilEntered();
    return Boom();
  }));
  const auto program = Load([](ProgramBuilder& b) {
    const Value x = b.Parameter("x", F32({2}));
    const Pending slow =
        b.HostExecuteStart("held", {b.Add(x, x)}, {.depth = 2});
    b.HostExecuteStartAgain(slow);
    const Pending failing = b.HostExecuteStart("fail", {x});
    b.HostExecuteDone(slow);
    b.Result("out", b.HostExecuteDone(slow)[0]);
    b.HostExecuteDone(failing);
  });
  EXPECT_EQ(Ok(program->Execute({Upload({1, 2})})).GetReadyFuture().Await(),
            Boom());
  EXPECT_GT(space().stats().bytes_in_use, 0);
  held.Release();
  WaitForMemory(0);
  EXPECT_EQ(held.entered(), 1);
}

TEST_P(HostExecute, OversizedAndConcurrentOffloadsFinishUnderATinyCap) {
  constexpr size_t kCap = 32 << 10;
  Restart({.staging_limit = kCap});
  // Pinned buffers are counted apart.
  const Ref<Buffer> pinned =
      Upload(Floats(kCap), &space(MemoryKind::kPinnedHost));
  std::vector<Execution> runs;
  for (const int64_t size : {2000, 30'000}) {
    const auto program = Load([&](ProgramBuilder& b) {
      const Value x = b.Parameter("x", F32({size}), {.donatable = true});
      b.Result("x", b.HostExecuteDone(
                        b.HostExecuteStart("increment", {x}, {{{x}}}))[0]);
    });
    for (int i = 0; i < 8; ++i)
      runs.push_back(Ok(program->Execute({Upload(Floats(size, 1))})));
  }
  for (const Execution& run : runs) EXPECT_THAT(Read(run[0]), testing::Each(2));
  EXPECT_LE(client_->staging_stats().peak_bytes_in_use, kCap);
}

TEST_P(HostExecute, AtTheCapAnOffloadDoesNotWaitForAnotherFunction) {
  Restart({.staging_limit = 32 << 10});
  HeldFunction held(*client_, "held");
  const auto load = [&](const char* function) {
    return Load([&](ProgramBuilder& b) {
      const Value x = b.Parameter("x", F32({2500}));
      b.Result("out", b.HostExecuteDone(
                          b.HostExecuteStart(function, {x}, {.depth = 2}))[0]);
    });
  };
  const auto quick = load("increment");
  const Ref<Buffer> x = Upload(Floats(2500, 1));
  const Execution hog = Ok(load("held")->Execute({x}));
  held.WaitUntilEntered();
  // Arguments and results were reserved together.
  EXPECT_GE(client_->staging_stats().bytes_in_use, 20'000);
  EXPECT_THAT(Read(Ok(quick->Execute({x}))[0]), testing::Each(2));
}

}  // namespace
}  // namespace sluice::test
