// The parts of a host callback, apart from any run.

#include "sluice/runtime/host_callback.h"

#include <cstring>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "sluice/tests/support/testing.h"

namespace sluice::test {
namespace {

using testing::ElementsAre;

Chunk ChunkOf(int value) { return Ok(Chunk::CopyOf(&value, sizeof(value))); }
int& At(void* data) { return *static_cast<int*>(data); }

TEST(ChunkQueue, IsFirstInFirstOutForChunksAndForWaitingPops) {
  ThreadSafeChunkQueue queue;
  queue.Push(ChunkOf(1));
  queue.Push(ChunkOf(2));
  const Future<Chunk> pops[] = {queue.Pop(), queue.Pop(), queue.Pop(),
                                queue.Pop()};
  EXPECT_FALSE(pops[2].IsReady());
  queue.Push(ChunkOf(3));
  queue.Push(ChunkOf(4));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(At(Ok(pops[i].Await()).data()), i + 1);
}

TEST(ChunkQueue, ServesAPopOutsideItsLock) {
  ThreadSafeChunkQueue queue;
  queue.Pop().OnReady([&](const auto&) { queue.Push(ChunkOf(2)); });
  queue.Push(ChunkOf(1));
  EXPECT_EQ(At(Ok(queue.Pop().Await()).data()), 2);
}

TEST(ChunkQueue, ClosingFailsWaitingAndLaterPopsButKeepsWhatIsQueued) {
  ThreadSafeChunkQueue empty;
  const Future<Chunk> waiting = empty.Pop();
  empty.Close(Boom());
  EXPECT_EQ(waiting.Await().status(), Boom());

  ThreadSafeChunkQueue queue;
  queue.Push(ChunkOf(1));
  queue.Close(Boom());
  queue.Push(ChunkOf(2));
  Ok(queue.Pop().Await());
  EXPECT_EQ(queue.Pop().Await().status(), Boom());
}

// difference = a - b, from channels 1 and 2 to channel 3.
class Context : public testing::Test {
 protected:
  Context() {
    const auto subtract = [this](void** out, void** in) {
      EXPECT_TRUE(ThisThreadIsInsideHostCallback());
      ++calls_;
      At(out[0]) = At(in[0]) - At(in[1]);
      return outcome_;
    };
    Ok(CreateHostCallbackStateAndAppendSendRecvCallbacks(
        {{{1, S32({})}, {2, S32({})}}, {{3, S32({})}}, subtract}, states_));
  }

  absl::Status Send(int operand, int value) {
    return states_.send_callbacks[operand].callback({0, S32({})},
                                                    ChunkOf(value));
  }

  void Receive() {
    auto stream = std::make_unique<CopyToDeviceStream>(
        4, [this](absl::StatusOr<Chunk> chunk) {
          received_.push_back(chunk.ok()
                                  ? absl::StatusOr<int>(At(chunk->data()))
                                  : chunk.status());
        });
    Ok(states_.recv_callbacks[0].callback({3, S32({})}, std::move(stream)));
  }

  int calls_ = 0;
  absl::Status outcome_;
  std::vector<absl::StatusOr<int>> received_;
  HostCallbackStates states_;
};

TEST_F(Context, GetsOneCallbackForEachChannel) {
  EXPECT_EQ(states_.contexts.size(), 1);
  ASSERT_EQ(states_.send_callbacks.size(), 2);
  ASSERT_EQ(states_.recv_callbacks.size(), 1);
  EXPECT_EQ(states_.send_callbacks[1].channel_id, 2);
  EXPECT_EQ(states_.recv_callbacks[0].channel_id, 3);
  EXPECT_TRUE(Fails(states_.contexts[0]->OnSend(2, {}, Chunk()), kInvalid,
                    "no operand 2"));
}

TEST_F(Context, OperandsComeInAnyOrderAndAReceiveBeforeOrAfterThem) {
  Receive();
  Ok(Send(1, 3));
  EXPECT_EQ(calls_, 0);
  Ok(Send(0, 10));
  Ok(Send(0, 5));
  Ok(Send(1, 1));
  Receive();
  EXPECT_THAT(received_, ElementsAre(7, 4));
  EXPECT_EQ(calls_, 2);
}

TEST_F(Context, AnOperandSentTwiceInARoundIsRefused) {
  Ok(Send(1, 3));
  EXPECT_TRUE(Fails(Send(1, 3), kPrecondition, "channel 2 was sent twice"));
}

TEST_F(Context, AFailurePublishesNoResults) {
  outcome_ = Boom();
  Ok(Send(0, 1));
  EXPECT_EQ(Send(1, 1), Boom());
  Receive();
  EXPECT_THAT(received_, ElementsAre(Boom()));
}

TEST(HostCallback, MustBeComplete) {
  const auto create = [](HostCallback callback) {
    HostCallbackStates states;
    return CreateHostCallbackStateAndAppendSendRecvCallbacks(
        std::move(callback), states);
  };
  const auto nothing = [](void**, void**) { return absl::OkStatus(); };
  EXPECT_TRUE(
      Fails(create({{{1, Shape()}}, {}, nullptr}), kInvalid, "no function"));
  EXPECT_TRUE(Fails(create({{}, {}, nothing}), kInvalid, "send it a token"));
  EXPECT_TRUE(
      Fails(create({{{-1, Shape()}}, {}, nothing}), kInvalid, "negative"));
}

TEST(HostCallback, TheInsideFlagNestsAndBelongsToTheThread) {
  EXPECT_FALSE(ThisThreadIsInsideHostCallback());
  EnterHostCallback();
  std::optional<HostCallbackScope>(std::in_place).reset();
  EXPECT_TRUE(ThisThreadIsInsideHostCallback());
  std::thread([] { EXPECT_FALSE(ThisThreadIsInsideHostCallback()); }).join();
  LeaveHostCallback();
  EXPECT_FALSE(ThisThreadIsInsideHostCallback());
}

}  // namespace
}  // namespace sluice::test
