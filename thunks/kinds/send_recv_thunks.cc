// Sends a slice to a callback, or fills one from it. Each has a Done half, at
// which the run suspends until the callback has had or given the bytes.

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/chunk.h"
#include "sluice/runtime/host_callback.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/thunk_proto.h"
#include "sluice/thunks/offload/offload.h"

namespace sluice::internal {
namespace {

struct Channel {
  int64_t id;
  std::shared_ptr<HostExecuteAsyncEvents> async_events;
};

absl::StatusOr<Channel> ReadChannel(uint64_t id,
                                    HostExecuteAsyncEventsMap& map) {
  if (id > std::numeric_limits<int64_t>::max()) {
    return InvalidArgument("the channel id ", id, " is not from 0 to 2^63 - 1");
  }
  return Channel{static_cast<int64_t>(id), map.Get(id)};
}

class ChannelThunk : public Thunk {
 public:
  ChannelThunk(ThunkInfo info, Channel channel, ShapedSlice slice)
      : Thunk(std::move(info)),
        channel_(std::move(channel)),
        slices_{std::move(slice)},
        callback_name_(
            absl::StrCat("the callback of '", this->info().name, "'")) {}

  template <typename Derived>
  static absl::StatusOr<std::unique_ptr<Thunk>> Read(
      ThunkInfo info, const ChannelThunkProto& proto, ThunkReader& reader,
      HostExecuteAsyncEventsMap& map) {
    SLUICE_ASSIGN_OR_RETURN(Channel channel,
                            ReadChannel(proto.channel_id(), map));
    SLUICE_ASSIGN_OR_RETURN(ShapedSlice slice, reader.ReadSlice(proto.slice()));
    return std::make_unique<Derived>(std::move(info), std::move(channel),
                                     std::move(slice));
  }

  double Cost() const override { return 0; }

 protected:
  const ShapedSlice& slice() const { return slices_.front(); }

  TransferMetadata Metadata(const RunContext& run) const {
    return {channel_.id, slice().shape, run.info()};
  }

  void Fill(ChannelThunkProto& proto) const {
    proto.set_channel_id(channel_.id);
    *proto.mutable_slice() = internal::ToProto(slice());
  }

  const Channel channel_;
  const std::vector<ShapedSlice> slices_;  // Just the one.
  const std::string callback_name_;
};

class SendThunk final : public ChannelThunk {
 public:
  using ChannelThunk::ChannelThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    return Read<SendThunk>(std::move(info), proto.send(), reader,
                           reader.sends());
  }

  ThunkEffects effects() const override {
    return {.reads = {&slice()},
            .has_side_effects = true,
            .starts = channel_.async_events.get(),
            .send_channel = channel_.id};
  }

  absl::Status Initialize(const LoadContext& context, Stream& stream) override {
    plans_.push_back(
        {.name = callback_name_,
         .async_events = channel_.async_events.get(),
         .function = [this](const HostCall& call,
                            const RunContext& run) { return Send(call, run); },
         .is_side_effect = true});
    return plans_.back().Place(stream.device(), slices_, {});
  }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    return StartOffload(plans_[run.info().device_ordinal], run, stream);
  }

 private:
  // The callback may keep its chunk, so that is a copy and not the staging.
  absl::Status Send(const HostCall& call, const RunContext& run) const {
    SLUICE_ASSIGN_OR_RETURN(
        Chunk chunk, Chunk::CopyOf(call.arguments[0].data(), slice().size()));
    return run.callbacks().sends.at(channel_.id)(Metadata(run),
                                                 std::move(chunk));
  }

  std::string Summary() const override {
    return absl::StrCat("send on channel ", channel_.id);
  }
  void FillProto(ThunkProto& proto) const override {
    Fill(*proto.mutable_send());
  }

  std::vector<OffloadPlan> plans_;  // By device.
};

class RecvThunk final : public ChannelThunk {
 public:
  using ChannelThunk::ChannelThunk;

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    return Read<RecvThunk>(std::move(info), proto.recv(), reader,
                           reader.recvs());
  }

  ThunkEffects effects() const override {
    return {.writes = {&slice()},
            .has_side_effects = true,
            .starts = channel_.async_events.get(),
            .recv_channel = channel_.id};
  }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    Ref<DeviceEvent> started = run.device().NewEvent({"work before a receive"});
    SLUICE_RETURN_IF_ERROR(stream.Record(*started));
    SLUICE_ASSIGN_OR_RETURN(
        HostExecuteEvent call,
        channel_.async_events->CreateEvent(run.device(), run.info().run_id,
                                           {.label = "the data of a receive"}));
    auto returned = MakeRef<AsyncValue>();
    Ref<AsyncValue> turn = run.TakeTurn(returned);
    if (!turn) turn = ResolvedValue();
    turn->AndThen([receive = MakeRef<Receive>(*this, run, std::move(started),
                                              std::move(call.results)),
                   work = run.completion().BeginWork(), returned,
                   &workers = run.device().backend().host_workers()]() mutable {
      workers.Schedule([receive, work = std::move(work), returned] {
        receive->CallBack();
        returned->Resolve();
      });
    });
    return absl::OkStatus();
  }

 private:
  // The data may come much later or never, so waiting for it does not count as
  // work that a failed run must see finish.
  class Receive : public RefCounted {
   public:
    Receive(const RecvThunk& thunk, RunContext& run, Ref<DeviceEvent> started,
            Ref<DeviceEvent> filled)
        : thunk_(thunk),
          run_(run),
          completion_(&run.completion()),
          to_(run.RegionOf(thunk.slice())),
          started_(std::move(started)),
          filled_(std::move(filled)) {}

    // The data is held back until the callback has returned, because its error
    // outranks whatever the stream says.
    void CallBack() {
      auto returned = MakeRef<AsyncValue>();
      auto supplied = MakeRef<AsyncValue>(
          ValueOrigin{.label = "the data of a receive", .set_by_user = true});
      auto stream = std::make_unique<CopyToDeviceStream>(
          thunk_.slice().size(),
          [self = Ref(this), returned, supplied](absl::StatusOr<Chunk> data) {
            if (self->inherited()) return;
            supplied->Resolve();
            returned->AndThen(
                [self, data = std::move(data)] { self->Fill(data); });
          });
      const std::string& name = thunk_.callback_name_;
      const auto call_back = [&] {
        return run_.callbacks().recvs.at(thunk_.channel_.id)(
            thunk_.Metadata(run_), std::move(stream));
      };
      const absl::Status status =
          Traced([&] { return DescribeHostCall(name, run_, *filled_); },
                 [&] { return run_.CallUserCode(name, call_back); });
      if (!status.ok()) completion_->Abort(status);
      if (run_.callbacks().user_fills_receives)
        completion_->NoteOpenReceive(*supplied);
      run_.OfferThisWorker();
      returned->Resolve();
    }

   private:
    void Fill(const absl::StatusOr<Chunk>& data) {
      if (!data.ok()) completion_->Abort(data.status());
      std::optional<RunCompletion::Work> work = completion_->TryBeginWork();
      if (!work) {
        filled_->SetDefinedStatus(completion_->abort_status());
        return;
      }
      run_.device().Start({thunk_.info().name,
                           {{{data->data()}, to_, data->size()}},
                           started_,
                           filled_});
      filled_->OnComplete(
          [work = std::move(work), keep = *data](const absl::Status&) {});
    }

    const RecvThunk& thunk_;
    RunContext& run_;
    const Ref<RunCompletion> completion_;  // Keeps the run, and so the thunk.
    const Region to_;
    const Ref<DeviceEvent> started_;
    const Ref<DeviceEvent> filled_;
  };

  std::string Summary() const override {
    return absl::StrCat("receive on channel ", channel_.id);
  }
  void FillProto(ThunkProto& proto) const override {
    Fill(*proto.mutable_recv());
  }
};

class ChannelDoneThunk final : public Thunk {
 public:
  ChannelDoneThunk(ThunkInfo info, Channel channel, bool is_send)
      : Thunk(std::move(info)),
        channel_(std::move(channel)),
        is_send_(is_send) {}

  static absl::StatusOr<std::unique_ptr<Thunk>> FromProto(
      ThunkInfo info, const ThunkProto& proto, ThunkReader& reader) {
    const bool is_send = proto.has_send_done();
    SLUICE_ASSIGN_OR_RETURN(
        Channel channel,
        is_send ? ReadChannel(proto.send_done().channel_id(), reader.sends())
                : ReadChannel(proto.recv_done().channel_id(), reader.recvs()));
    return std::make_unique<ChannelDoneThunk>(std::move(info),
                                              std::move(channel), is_send);
  }

  ThunkEffects effects() const override {
    return {.finishes = channel_.async_events.get(), .waits_for_host = true};
  }

  absl::Status ExecuteOnStream(RunContext& run, Stream& stream) const override {
    return FinishAsync(*channel_.async_events, run, stream);
  }

 private:
  std::string Summary() const override {
    return absl::StrCat("finish the ", is_send_ ? "send" : "receive",
                        " on channel ", channel_.id);
  }

  void FillProto(ThunkProto& proto) const override {
    (is_send_ ? proto.mutable_send_done() : proto.mutable_recv_done())
        ->set_channel_id(channel_.id);
  }

  const Channel channel_;
  const bool is_send_;
};

SLUICE_REGISTER_THUNK(kSend, SendThunk::FromProto);
SLUICE_REGISTER_THUNK(kRecv, RecvThunk::FromProto);
SLUICE_REGISTER_THUNK(kSendDone, ChannelDoneThunk::FromProto);
SLUICE_REGISTER_THUNK(kRecvDone, ChannelDoneThunk::FromProto);

}  // namespace
}  // namespace sluice::internal
