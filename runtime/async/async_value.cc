#include "sluice/runtime/async/async_value.h"

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/futex.h"
#include "sluice/runtime/async/spin.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/fork.h"

namespace sluice::internal {
namespace {

// The bits of the word that waiters sleep on. Neither is ever cleared, so no
// latecomer can restore the value that another thread is about to sleep on.
constexpr uint32_t kHasSleepers = 1;
constexpr uint32_t kWoken = 2;

constinit thread_local AdaptiveSpinner spinner;

Task* AsTask(uintptr_t waiters) { return reinterpret_cast<Task*>(waiters); }

// Waits for one value at a time, which keeps errors in order and needs no lock.
void ResolveAfter(ValueList values, size_t next, absl::Status status,
                  Ref<AsyncValue> all) {
  for (; next < values.size(); ++next) {
    const Ref<AsyncValue> value = values[next];
    if (!value->IsResolved()) {
      value->AndThen([values = std::move(values), next,
                      status = std::move(status),
                      all = std::move(all)]() mutable {
        ResolveAfter(std::move(values), next, std::move(status),
                     std::move(all));
      });
      return;
    }
    status.Update(value->status());
  }
  all->Resolve(std::move(status));
}

}  // namespace

void AsyncValue::Resolve(absl::Status status) {
  status_ = std::move(status);
  order_ = HostOrder::Current();
  const uintptr_t waiters = waiters_.exchange(kResolved);
  CHECK(waiters != kResolved) << origin_.label << " was resolved twice";
  if (sleep_word_.load() == kHasSleepers) {
    sleep_word_.fetch_or(kWoken);
    FutexWakeAll(&sleep_word_);
  }
  if (waiters == 0 && edges_.load() == nullptr) return;

  ContinuationScope scope;
  Task* oldest = nullptr;
  for (Task* task = AsTask(waiters); task != nullptr;) {
    Task* older = std::exchange(task->next, oldest);
    oldest = std::exchange(task, older);
  }
  while (oldest != nullptr) {
    oldest->order.Join(order_);
    scope.Add(TaskPtr(std::exchange(oldest, oldest->next)));
  }
  WaitGraph::RemoveEdges(*this);
}

void AsyncValue::AddWaiter(TaskPtr task) {
  Task* added = task.release();
  uintptr_t waiters = waiters_.load(std::memory_order_acquire);
  while (waiters != kResolved) {
    added->next = AsTask(waiters);
    if (waiters_.compare_exchange_weak(
            waiters, reinterpret_cast<uintptr_t>(added),
            std::memory_order_acq_rel, std::memory_order_acquire)) {
      return;
    }
  }
  added->order.Join(order_);
  ContinuationScope().Add(TaskPtr(added));
}

absl::Status AsyncValue::WaitSlowly(absl::Duration timeout) {
  if (inherited()) return InheritedHandleError();
  RunPendingContinuations();
  SLUICE_RETURN_IF_ERROR(WaitGraph::BeginWait(*this));
  if (timeout > absl::ZeroDuration() &&
      !(spinner.ShouldSpin() &&
        spinner.Spin([this] { return IsResolved(); }))) {
    WorkRunner* runner = this_thread_role.runner;
    if (runner != nullptr) runner->BeginBlocking();
    Sleep(timeout);
    if (runner != nullptr) runner->EndBlocking();
  }
  WaitGraph::EndWait(*this);
  if (IsResolved()) return status();
  return absl::DeadlineExceededError(
      absl::StrCat("gave up after ", absl::FormatDuration(timeout),
                   " of waiting for ", WaitGraph::Describe(*this)));
}

void AsyncValue::Sleep(absl::Duration timeout) {
  const auto start = std::chrono::steady_clock::now();
  sleep_word_.fetch_or(kHasSleepers);
  while (waiters_.load() != kResolved) {
    const absl::Duration left =
        timeout - absl::FromChrono(std::chrono::steady_clock::now() - start);
    if (left <= absl::ZeroDuration()) return;
    const timespec limit = absl::ToTimespec(left);
    FutexWait(sleep_word_, kHasSleepers,
              left == absl::InfiniteDuration() ? nullptr : &limit);
  }
}

Ref<AsyncValue> ResolvedValue(absl::Status status) {
  auto value = MakeRef<AsyncValue>();
  value->Resolve(std::move(status));
  return value;
}

Ref<AsyncValue> AfterAll(ValueList values) {
  if (values.size() == 1) return std::move(values.front());
  auto all = MakeRef<AsyncValue>(ValueOrigin{"several things"});
  for (const Ref<AsyncValue>& value : values) WaitGraph::AddEdge(*all, *value);
  ResolveAfter(std::move(values), 0, absl::OkStatus(), all);
  return all;
}

void Forward(const Ref<AsyncValue>& source, Ref<AsyncValue> target) {
  WaitGraph::AddEdge(*target, *source);
  source->AndThen([source, target = std::move(target)] {
    target->Resolve(source->status());
  });
}

}  // namespace sluice::internal
