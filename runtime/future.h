// Future<T>: the outcome of asynchronous work. Promise<T>: its producer.
//
// Future<> carries a Status, and Future<T> a StatusOr<T>. Futures are cheap to
// copy, may be used from any thread, and may outlive their client. Every future
// resolves, after a failure, a cancellation or a shutdown too.

#ifndef SLUICE_RUNTIME_FUTURE_H_
#define SLUICE_RUNTIME_FUTURE_H_

#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/task.h"
#include "sluice/runtime/async/unseen_errors.h"
#include "sluice/runtime/base/fork.h"
#include "sluice/runtime/ref.h"

namespace sluice {
namespace internal {

template <typename T>
using Outcome =
    std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

// An async value that also carries a T when it is OK.
template <typename T>
struct AsyncResult final : AsyncValue {
  using AsyncValue::AsyncValue;
  std::optional<T> value;
};

template <typename T>
using FutureState =
    std::conditional_t<std::is_void_v<T>, AsyncValue, AsyncResult<T>>;

template <typename T>
void Fulfil(FutureState<T>& state, Outcome<T> outcome) {
  if constexpr (std::is_void_v<T>) {
    state.Resolve(std::move(outcome));
  } else if (outcome.ok()) {
    state.value.emplace(*std::move(outcome));
    state.Resolve();
  } else {
    state.Resolve(std::move(outcome).status());
  }
}

}  // namespace internal

template <typename T = void>
class Future {
 public:
  using Outcome = internal::Outcome<T>;

  // A future that is already resolved.
  explicit Future(Outcome outcome)
      : state_(internal::MakeRef<internal::FutureState<T>>()) {
    internal::Fulfil<T>(*state_, std::move(outcome));
  }

  // Moving copies, so a future is never empty.
  Future(const Future&) = default;
  Future& operator=(const Future&) = default;

  // Whether Await would return at once. Never blocks.
  bool IsReady() const { return state_->IsResolved() || state_->inherited(); }

  // Blocks until the outcome is known. Inside a host function or callback, a
  // wait that depends on that function's own run is FAILED_PRECONDITION.
  Outcome Await() const { return WithValue(state_->Wait()); }

  // The same, but gives DEADLINE_EXCEEDED after `timeout`, saying what it was
  // waiting for. The work goes on, and can be awaited again.
  Outcome AwaitFor(absl::Duration timeout) const {
    return WithValue(state_->Wait(timeout));
  }

  // Calls `callback(outcome)` once: on this thread if the future is ready, and
  // otherwise on some thread that the runtime does not depend on. A slow
  // callback delays other callbacks, so one must not wait for another to run.
  template <typename Callback>
  void OnReady(Callback callback) const {
    // Boxed here, because moving or destroying it is user code too.
    internal::TaskPtr call = internal::MakeTask(
        [self = *this, callback = std::move(callback)]() mutable {
          std::move(callback)(self.Await());
        });
    if (IsReady()) {
      internal::RunUserTask(std::move(call));
    } else {
      state_->AndThen([call = std::move(call)]() mutable {
        internal::RunUserTask(std::move(call));
      });
    }
  }

  // Internal.
  explicit Future(Ref<internal::FutureState<T>> state)
      : state_(std::move(state)) {}
  const Ref<internal::FutureState<T>>& state() const { return state_; }

 private:
  Outcome WithValue(absl::Status status) const {
    if constexpr (!std::is_void_v<T>) {
      if (status.ok()) return *state_->value;
    }
    return internal::MarkSeen(std::move(status));
  }

  Ref<internal::FutureState<T>> state_;
};

// Move-only, and used by one thread at a time. A promise that is dropped
// unfulfilled fails its future with ABORTED.
template <typename T = void>
class Promise {
 public:
  Promise()
      : state_(internal::MakeRef<internal::FutureState<T>>(
            internal::ValueOrigin{.label = "a promise", .set_by_user = true})) {
  }
  // The moved-from promise can no longer set the future, but still gives it.
  Promise(Promise&& other) noexcept
      // NOLINTNEXTLINE(performance-move-constructor-init): both keep it.
      : state_(other.state_), owed_(std::exchange(other.owed_, false)) {}
  Promise& operator=(Promise other) noexcept {
    std::swap(state_, other.state_);
    std::swap(owed_, other.owed_);
    return *this;
  }
  ~Promise() {
    if (owed_) Set(absl::AbortedError("a promise was dropped unfulfilled"));
  }

  Future<T> future() const { return Future<T>(state_); }

  // Resolves the future. Only the first call has an effect.
  void Set(internal::Outcome<T> outcome) {
    if (!std::exchange(owed_, false) || state_->inherited()) return;
    // A waiter may destroy this promise as soon as it wakes.
    const auto state = state_;
    internal::Fulfil<T>(*state, std::move(outcome));
  }

 private:
  Ref<internal::FutureState<T>> state_;
  bool owed_ = true;
};

// Ready once all of `futures` are, with the first error in their order.
inline Future<> AfterAll(absl::Span<const Future<>> futures) {
  internal::ValueList values;
  values.reserve(futures.size());
  for (const Future<>& future : futures) {
    if (future.state()->inherited()) return Future<>(future.Await());
    values.push_back(future.state());
  }
  return Future<>(internal::AfterAll(std::move(values)));
}

}  // namespace sluice

#endif  // SLUICE_RUNTIME_FUTURE_H_
