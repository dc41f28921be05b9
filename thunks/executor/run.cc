// How a run dispatches its thunks, and ends.

#include "sluice/thunks/executor/run.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/thread_pool.h"
#include "sluice/runtime/backend/tracing.h"

namespace sluice::internal {
namespace {

constinit std::atomic<uint64_t> last_run_id{0};

}  // namespace

Run::Run(Ref<const LoadedProgram> program, Device& device, int replica,
         OffloadStrategy strategy, std::unique_ptr<RunCallbacks> callbacks)
    : program_(std::move(program)),
      device_(device),
      streams_(program_->devices[device.ordinal()].streams),
      info_{++last_run_id, device.ordinal(), replica},
      blocking_(strategy == OffloadStrategy::kBlocking),
      usage_event_(device.NewEvent({"the end", info_.run_id})),
      definition_event_(device.NewEvent({"the results", info_.run_id})),
      callbacks_(std::move(callbacks)),
      memory_(*program_, device, info_.run_id),
      cursor_(*this, *program_, /*looks_ahead=*/!blocking_) {}

void Run::NoteWaitFor(AsyncValue& value) const {
  WaitGraph::AddEdge(*usage_event_, value);
  WaitGraph::AddEdge(*definition_event_, value);
}

void Run::Start(bool may_block) {
  const Ref<AsyncValue> arguments =
      memory_.has_events() ? memory_.UndefinedArguments() : nullptr;
  if (!arguments) {
    if (blocking_ && may_block) WaitGraph::AddEdgeFromUserCode(*usage_event_);
    Resume(may_block);
    return;
  }
  NoteWaitFor(*arguments);
  WaitGraph::AddEdge(memory_.allocation(), *arguments);
  if (!Suspend(arguments)) Resume(may_block);
}

void Run::OfferThisWorker() const {
  // Only there is the work that the thread may go on to do sure to be short.
  if (device_.memory_space().is_host_addressable()) {
    device_.backend().host_workers().PromiseToReturnSoon();
  }
}

// Picks the thread that dispatches.
void Run::Resume(bool may_block) {
  WorkRunner* runner = nullptr;
  if (aborted()) {
    // Failing is quick, and should not queue behind other runs.
  } else if (!blocking_) {
    // A host worker that has just finished a call may as well reach the next.
    const bool is_between_calls =
        phase_ == Phase::kThunks &&
        device_.backend().host_workers().OwnsThisThread();
    runner = device_.DispatchRunner(
        is_between_calls ? program_->size_between_calls : program_->size);
  } else if (!may_block) {
    runner = &device_.backend().device_workers();
  }
  // Trying again for memory promises no free, or two runs that cannot have any
  // would wake each other for ever.
  if (phase_ != Phase::kAllocating) {
    expected_free_ = MemorySpace::ExpectedFree(device_.memory_space());
  }
  if (runner == nullptr) {
    Dispatch();
    return;
  }
  queue_place_ = program_->tracker->Queue(info_.device_ordinal);
  runner->Schedule([self = Ref(this)] { self->Dispatch(); });
}

void Run::Dispatch() {
  const HostOrder::Scope scope;
  while (true) {
    const absl::StatusOr<Ref<AsyncValue>> needed = Advance();
    // Whoever waits for this run's frees looks again once they have happened.
    std::optional<ContinuationScope> ending;
    if (!needed.ok() || !*needed) ending.emplace();
    {
      // Waiting for a predicate needs no user code, so the frees are still on
      // their way.
      const auto expected_free = ending || !cursor_.waits_for_device()
                                     ? std::move(expected_free_)
                                     : MemorySpace::ExpectedFree();
      const auto queue_place = std::move(queue_place_);
      if (ending) {
        const absl::Status status = needed.ok() ? Finish() : needed.status();
        if (!status.ok()) Fail(status);
        return;
      }
    }
    if (Suspend(*needed)) return;
  }
}

// Returns what it has to wait for, or null when all thunks are enqueued.
[[gnu::always_inline]] inline absl::StatusOr<Ref<AsyncValue>> Run::Advance() {
  while (true) {
    if (aborted()) return abort_status();
    if (continue_after_) {
      if (!continue_after_->IsDefined()) return continue_after_;
      SLUICE_RETURN_IF_ERROR(WaitFor(*TakeContinueAfter(), stream(0)));
    } else if (phase_ != Phase::kThunks) {
      absl::StatusOr<Ref<AsyncValue>> needed = Prepare();
      if (!needed.ok() || *needed) return needed;
    } else {
      absl::StatusOr<Ref<AsyncValue>> needed = cursor_.Advance();
      if (!needed.ok() || !aborted()) return needed;
    }
  }
}

// Takes one step towards the first thunk.
[[gnu::always_inline]] inline absl::StatusOr<Ref<AsyncValue>> Run::Prepare() {
  if (phase_ == Phase::kParked) {
    if (memory_.has_events())
      SLUICE_RETURN_IF_ERROR(memory_.FirstArgumentError());
    phase_ = Phase::kAllocating;
  }
  if (phase_ == Phase::kAllocating) {
    // The run must not wait for a free that only it could bring about.
    expected_free_.EndNow();
    absl::StatusOr<Ref<AsyncValue>> frees = memory_.Allocate(stream(0));
    if (!frees.ok() || *frees) return frees;
    expected_free_ = MemorySpace::ExpectedFree(device_.memory_space());
    phase_ = Phase::kCopying;
    if (memory_.has_events())
      SLUICE_RETURN_IF_ERROR(memory_.WaitForArguments(stream(0)));
  }
  if (memory_.has_argument_to_copy()) {
    SLUICE_RETURN_IF_ERROR(CopyArgument(memory_.NextArgumentCopy()));
    return nullptr;
  }
  for (Stream* other : streams_.subspan(1)) {
    SLUICE_RETURN_IF_ERROR(WaitForStream(*other, stream(0)));
  }
  phase_ = Phase::kThunks;
  return nullptr;
}

absl::Status Run::CopyArgument(const CopyOp& copy) {
  constexpr std::string_view kName = "the copy of an argument not donated";
  if (auto* observer = device_.backend().observer()) observer->NameWork(kName);
  const auto describe = [&] {
    return SpanInfo{.kind = TraceKind::kCopy,
                    .name = std::string(kName),
                    .stream = &stream(0),
                    .run = info_.run_id,
                    .bytes = copy.size};
  };
  return Traced(describe, [&] { return CopyInOrder(kName, stream(0), copy); });
}

absl::Status Run::WaitFor(DeviceEvent& event, Stream& stream) {
  SLUICE_RETURN_IF_ERROR(event.status());
  return stream.Wait(event);
}

absl::Status Run::CopyInOrder(std::string_view name, Stream& stream,
                              const CopyOp& copy) {
  if (copy.size == 0) return absl::OkStatus();
  if (copy.is_direct()) return stream.Copy(copy);
  Ref<DeviceEvent> done = device_.NewEvent({"a copy through the host"});
  SLUICE_RETURN_IF_ERROR(CopyAside(name, stream, copy, done));
  ContinueAfter(std::move(done));
  return absl::OkStatus();
}

absl::Status Run::CopyAside(std::string_view name, Stream& stream,
                            const CopyOp& copy, const Ref<DeviceEvent>& done) {
  Ref<DeviceEvent> before = device_.NewEvent({"work before a copy"});
  SLUICE_RETURN_IF_ERROR(stream.Record(*before));
  device_.Start({name, {copy}, std::move(before), done});
  done->OnComplete([work = BeginWork()](const absl::Status&) {});
  return absl::OkStatus();
}

absl::Status Run::Finish() {
  if (auto* observer = device_.backend().observer()) {
    observer->NameWork(
        absl::StrCat("the end of program '", program_->body.name, "'"));
  }
  for (Stream* other : streams_.subspan(1)) {
    SLUICE_RETURN_IF_ERROR(WaitForStream(stream(0), *other));
  }
  SLUICE_RETURN_IF_ERROR(stream(0).Record(*usage_event_));
  enqueued_.store(true, std::memory_order_release);
  // Before the results, so that the next run in a chain can have the memory.
  memory_.Release(usage_event_);
  definition_event_->SetFrom(*usage_event_);
  if (usage_event_->mark() == nullptr) {
    EndWork();
  } else {
    usage_event_->OnComplete(
        [work = Work(*this),
         place = program_->tracker->Queue(info_.device_ordinal)](
            const absl::Status& status) {
          if (status.ok()) return;
          work.run().program_->tracker->NoteDeviceFault(work.run(), status);
        });
  }
  return absl::OkStatus();
}

void Run::Fail(const absl::Status& error) {
  Abort(error);
  const absl::Status first_error = abort_status();
  for (HostExecuteAsyncEvents* table : program_->async_events) {
    table->Abandon(device_, info_.run_id);
  }
  continue_after_ = nullptr;
  if (!memory_.allocation().IsResolved())
    memory_.allocation().Resolve(first_error);
  ValueList drains;
  if (phase_ >= Phase::kCopying) {
    for (Stream* stream : streams_) drains.push_back(stream->Drain());
  }
  AfterAll(std::move(drains))
      ->AndThen([expected = MemorySpace::ExpectedFree(device_.memory_space()),
                 work = Work(*this)] {});
  definition_event_->SetDefinedStatus(first_error);
}

}  // namespace sluice::internal
