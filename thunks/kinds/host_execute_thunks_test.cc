// The two thunks and their table, apart from any run.

#include "sluice/thunks/kinds/host_execute_thunks.h"

#include <atomic>
#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include "sluice/client/client.h"
#include "sluice/tests/support/testing.h"
#include "sluice/thunks/executor/finish_runs.h"

namespace sluice::internal {
namespace {

using test::Boom;
using test::Fails;
using test::kPrecondition;
using test::Ok;

class HostExecuteThunks : public testing::Test {
 protected:
  HostExecuteThunks() {
    Ok(reader_.AddAllocation(x_));
    HostExecuteStartThunkProto& start =
        *start_proto_.mutable_host_execute_start();
    start_proto_.set_name("start");
    start.set_async_id(7);
    start.mutable_executable()->set_name("f");
    start.add_arguments()->set_allocation("x");
    done_proto_.set_name("done");
    done_proto_.mutable_host_execute_done()->set_async_id(7);
  }

  HostExecuteStartThunk& ReadStart() {
    thunks_.push_back(Ok(reader_.ReadThunk(start_proto_)));
    return static_cast<HostExecuteStartThunk&>(*thunks_.back());
  }

  Device& device(int ordinal) const { return *client_->devices()[ordinal]; }

  const std::unique_ptr<Client> client_ =
      Ok(Client::Create({.backend = BackendKind::kCpu, .device_count = 2}));
  const Allocation x_ = {.name = "x", .shape = F32({2})};
  ThunkReader reader_;
  ThunkProto start_proto_;
  ThunkProto done_proto_;
  ThunkSequence thunks_;
};

TEST_F(HostExecuteThunks, TheTableKeepsRunsAndDevicesApart) {
  HostExecuteAsyncEvents table;
  const HostExecuteEvent first = Ok(table.CreateEvent(device(0), 1));
  const HostExecuteEvent other_run = Ok(table.CreateEvent(device(0), 2));
  const HostExecuteEvent other_device = Ok(table.CreateEvent(device(1), 1));
  EXPECT_EQ(Ok(table.ExtractEvent(device(1), 1)).results, other_device.results);
  EXPECT_EQ(Ok(table.ExtractEvent(device(0), 1)).results, first.results);
  EXPECT_EQ(Ok(table.ExtractEvent(device(0), 2)).results, other_run.results);
  EXPECT_EQ(table.size(), 0);
}

TEST_F(HostExecuteThunks, ADoneNeedsAStartAndASecondStartNeedsDepth) {
  HostExecuteAsyncEvents table;
  EXPECT_TRUE(
      Fails(table.ExtractEvent(device(0), 1), kPrecondition, "no Start"));
  const HostExecuteEvent oldest = Ok(table.CreateEvent(device(0), 1));
  EXPECT_TRUE(
      Fails(table.CreateEvent(device(0), 1), kPrecondition, "the depth is 1"));
  table.set_depth(2);
  Ok(table.CreateEvent(device(0), 1));
  EXPECT_EQ(Ok(table.ExtractEvent(device(0), 1)).results, oldest.results);
}

TEST_F(HostExecuteThunks, AFailedOrCancelledRunLeavesNoEntry) {
  std::latch release(1);
  Ok(client_->registry().AddHostFunction("held", [&](auto&) {
    release.wait();
    return absl::OkStatus();
  }));
  ProgramBuilder b("p");
  const Pending outer = b.HostExecuteStart("held", {});
  // Dispatch does not look past the end of a loop's body.
  b.Loop(2, [&] { b.HostExecuteDone(b.HostExecuteStart("held", {})); });
  b.HostExecuteDone(outer);
  const Program program = Ok(b.Build());
  const auto tracker = MakeRef<RunTracker>(2, RunTracker::Options());
  const Ref<const LoadedProgram> loaded = Ok(LoadedProgram::Load(
      program, Ref(&device(0).backend()), {client_->registry()}));
  const Execution run =
      Ok(MakeRef<Executable>(program, loaded, tracker)->Execute({}));
  EXPECT_EQ(loaded->async_events.front()->size(), 1);
  run.Cancel();
  EXPECT_EQ(loaded->async_events.front()->size(), 0);
  release.count_down();
  tracker->Close();
  EXPECT_TRUE(FinishRuns(*tracker, [] {}));
}

TEST_F(HostExecuteThunks, ProtosRoundTripAndReconnectInEitherOrder) {
  for (const bool done_first : {false, true}) {
    ThunkReader reader;
    Ok(reader.AddAllocation(x_));
    auto start = Ok(reader.ReadThunk(done_first ? done_proto_ : start_proto_));
    auto done = Ok(reader.ReadThunk(done_first ? start_proto_ : done_proto_));
    if (done_first) std::swap(start, done);
    EXPECT_EQ(start->effects().starts, done->effects().finishes);
    EXPECT_EQ(start->GetAsyncEventsUniqueId(), 7);
    EXPECT_EQ(done->GetAsyncEventsUniqueId(), 7);
    EXPECT_EQ(start->ToProto().SerializeAsString(),
              start_proto_.SerializeAsString());
    EXPECT_EQ(done->ToProto().SerializeAsString(),
              done_proto_.SerializeAsString());
  }
}

TEST_F(HostExecuteThunks, DifferentIdsGetDifferentTables) {
  const HostExecuteStartThunk& first = ReadStart();
  start_proto_.mutable_host_execute_start()->set_async_id(8);
  const HostExecuteStartThunk& second = ReadStart();
  EXPECT_NE(first.async_events(), second.async_events());
  EXPECT_EQ(second.info().id, 1);
  EXPECT_EQ(second.ToString(2),
            "    start: start host execute 8 of f; reads x f32[2]\n");
}

TEST_F(HostExecuteThunks, TheExecutableIsLoadedOnceAndAllRacersGetItsError) {
  std::atomic<int> loads = 0;
  Ok(client_->registry().AddHostExecutable(
      "edited", [&](const HostSignature& signature) {
        EXPECT_EQ(signature, (HostSignature{{F32({2})}, {}}));
        ++loads;
        return Boom();
      }));
  HostExecuteStartThunk& start = ReadStart();
  start.executable_proto().set_name("edited");
  std::latch go(8);
  std::vector<std::jthread> racers;
  for (int i = 0; i < 8; ++i) {
    racers.emplace_back([&] {
      go.arrive_and_wait();
      EXPECT_TRUE(Fails(start.LoadExecutable({client_->registry()}),
                        Boom().code(), "boom"));
    });
  }
  racers.clear();
  EXPECT_EQ(loads, 1);
}

TEST_F(HostExecuteThunks, AUsersExecutableIsLoadedOnceForAllDevices) {
  struct Counter : HostOffloadingExecutable {
    absl::Status Execute(const HostCall&) override {
      ++calls;
      return absl::OkStatus();
    }
    std::atomic<int> calls = 0;
  };
  std::vector<std::shared_ptr<Counter>> made;
  Ok(client_->registry().AddHostExecutable("count", [&](auto&) {
    return made.emplace_back(std::make_shared<Counter>());
  }));
  ProgramBuilder b("p");
  b.HostExecuteDone(b.HostExecuteStart("count", {}));
  for (const Execution& run :
       Ok(Ok(client_->Load(b.Build()))->ExecuteReplicas({{}, {}}))) {
    Ok(run.GetReadyFuture().Await());
  }
  ASSERT_EQ(made.size(), 1);
  EXPECT_EQ(made[0]->calls, 2);
}

}  // namespace
}  // namespace sluice::internal
