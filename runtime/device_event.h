// A point in a device's work: the one kind of event that orders buffers.
//
// An event passes two moments. It is *defined* once the work before it has
// been enqueued, or has failed to be. Later work can then be enqueued behind
// it, without the host waiting. It is *ready* once that work has finished. On
// the CPU the two coincide.
//
// An event is defined exactly once. Events may be used from any thread, and may
// outlive their client.

#ifndef SLUICE_RUNTIME_DEVICE_EVENT_H_
#define SLUICE_RUNTIME_DEVICE_EVENT_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/ref.h"

namespace sluice {
namespace internal {

class Stream;

// A position in an asynchronous stream. Once watched, it resolves when the
// stream gets there. It keeps the stream's backend alive.
class StreamMark : public AsyncValue {
 public:
  Stream& stream() const { return stream_; }

  // Rises with the position. It says nothing about marks of other streams.
  uint64_t sequence() const { return sequence_; }

  virtual void Watch() = 0;

 protected:
  StreamMark(Stream& stream, uint64_t sequence)
      : AsyncValue({"work on the device"}),
        stream_(stream),
        sequence_(sequence) {}

 private:
  Stream& stream_;
  const uint64_t sequence_;
};

}  // namespace internal

class DeviceEvent : public internal::AsyncValue {
 public:
  // Whether the event is recorded or failed; not whether its work has finished.
  // None of these three blocks.
  bool IsDefined() const { return IsResolved(); }
  bool IsPredeterminedError() const { return IsDefined() && !status().ok(); }
  // FAILED_PRECONDITION while the event is unset.
  absl::Status GetDefinedStatus() const;

  // Resolves when the work has finished, with a later device fault if one hit.
  Future<> GetReadyFuture() { return Future<>(Completion()); }

  // Makes later work on the caller's own cudaStream_t wait for this event.
  // Blocks while the event is unset, and returns a failed event's error. No
  // handle to the stream is kept. On the CPU backend it waits on the host.
  virtual absl::Status WaitForEventOnExternalStream(void* stream);

  std::string_view label() const { return origin().label; }

  // Internal. The async value itself resolves when the event is defined.
  //
  // An event that says when memory is no longer in use is failed only once
  // nothing touches that memory, so a failure counts as complete.

  // Defines the event as failed, or with OK as already complete.
  void SetDefinedStatus(absl::Status status) { Resolve(std::move(status)); }

  // Defines the event as a defined event of the same backend is.
  void SetFrom(const DeviceEvent& other);

  // Where a defined event was recorded. Null if there is nothing to wait for.
  internal::StreamMark* mark() const { return mark_.get(); }

  // Whether the host has already seen the event complete, without asking the
  // device. If so, the caller learns the HostOrder that says it.
  bool IsKnownComplete() const {
    if (!IsDefined() || (mark_ && !mark_->IsResolved())) return false;
    order().Adopt();
    if (mark_) mark_->order().Adopt();
    return true;
  }

  virtual Ref<internal::AsyncValue> Completion();

  // Calls `function(status)` as a continuation of Completion().
  template <typename Function>
  void OnComplete(Function function) {
    const Ref<AsyncValue> completion = Completion();
    completion->AndThen([completion, function = std::move(function)]() mutable {
      std::move(function)(completion->status());
    });
  }

  // In a trace, the call whose work this event ends, or 0. It is set before the
  // event is shared.
  uint64_t trace_call = 0;

 protected:
  using AsyncValue::AsyncValue;

  void SetMark(Ref<internal::StreamMark> mark);

 private:
  Ref<internal::StreamMark> mark_;
};

namespace internal {

using EventList =
    absl::InlinedVector<Ref<DeviceEvent>, 2, PoolAllocator<Ref<DeviceEvent>>>;
using EventSpan = absl::Span<const Ref<DeviceEvent>>;

// Both carry the first error in the events' order.
Ref<AsyncValue> AllDefined(EventSpan events);
Ref<AsyncValue> AllComplete(EventSpan events);

}  // namespace internal
}  // namespace sluice

#endif  // SLUICE_RUNTIME_DEVICE_EVENT_H_
