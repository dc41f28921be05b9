#include "sluice/gpu/completion_watcher.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/spin.h"
#include "sluice/runtime/base/host_order.h"

namespace sluice::gpu {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;
using std::chrono::nanoseconds;

// After the spin, a nap is a sixteenth of the time since the last news, which
// bounds the delay that it adds to a wait at about 6%.
constexpr microseconds kSpinTime{100};
constexpr microseconds kShortestNap{5};
constexpr microseconds kLongestNap{200};
constexpr int kNapDivisor = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<CompletionWatcher>> CompletionWatcher::Start(
    internal::WorkRunner& user_code_runner) {
  auto watcher = absl::WrapUnique(new CompletionWatcher);
  try {
    watcher->thread_ = std::thread([self = watcher.get(), &user_code_runner] {
      pthread_setname_np(pthread_self(), "sluice-watcher");
      // By default a sleep may run 50 µs over.
      prctl(PR_SET_TIMERSLACK, 1000);
      internal::this_thread_role = {.owned_by_runtime = true,
                                    .polls_events = true,
                                    .user_code_runner = &user_code_runner};
      self->Run();
    });
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start the completion watcher: ", error.what()));
  }
  return watcher;
}

CompletionWatcher::~CompletionWatcher() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
    news_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void CompletionWatcher::Watch(Ref<GpuMark> mark) {
  std::lock_guard lock(mutex_);
  incoming_.push_back(std::move(mark));
  has_incoming_.store(true, std::memory_order_release);
  idle_ = false;
  news_.notify_one();
}

bool CompletionWatcher::WaitUntilIdle(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  if (idle_) return true;
  idle_changed_.wait_until(lock, deadline, [this] { return idle_; });
  return false;
}

void CompletionWatcher::Run() {
  const nanoseconds spin_time =
      internal::AvailableCores() > 1 ? kSpinTime : nanoseconds(0);
  internal::AdaptiveSpinner spinner;
  Clock::time_point last_news = Clock::now();
  while (true) {
    const bool arrived = TakeIncoming();
    if (PollQueues() || arrived) {
      last_news = Clock::now();
    } else if (watched_ == 0) {
      const bool more = spinner.ShouldSpin() && spinner.Spin([this] {
        return has_incoming_.load(std::memory_order_relaxed);
      });
      if (!more && !SleepUntilNews()) return;
    } else if (const nanoseconds quiet = Clock::now() - last_news;
               quiet >= spin_time) {
      Nap(std::clamp<nanoseconds>(quiet / kNapDivisor, kShortestNap,
                                  kLongestNap));
    }
  }
}

// Returns false when it is time to stop.
bool CompletionWatcher::SleepUntilNews() {
  std::unique_lock lock(mutex_);
  if (!incoming_.empty()) return true;
  idle_ = true;
  idle_changed_.notify_all();
  news_.wait(lock, [this] { return !incoming_.empty() || stopping_; });
  return !incoming_.empty();
}

void CompletionWatcher::Nap(nanoseconds duration) {
  std::unique_lock lock(mutex_);
  news_.wait_for(lock, duration, [this] { return !incoming_.empty(); });
}

bool CompletionWatcher::TakeIncoming() {
  if (!has_incoming_.load(std::memory_order_acquire)) return false;
  std::lock_guard lock(mutex_);
  for (Ref<GpuMark>& mark : incoming_) {
    auto queue = std::ranges::find(queues_, &mark->stream(), &Queue::stream);
    if (queue == queues_.end())
      queue = queues_.insert(queue, {&mark->stream()});
    const auto place = std::ranges::upper_bound(queue->marks, mark->sequence(),
                                                {}, &GpuMark::sequence);
    queue->marks.insert(place, std::move(mark));
    ++watched_;
  }
  incoming_.clear();
  has_incoming_.store(false, std::memory_order_relaxed);
  return true;
}

bool CompletionWatcher::PollQueues() {
  const int watched_before = watched_;
  for (Queue& queue : queues_) {
    auto next = queue.marks.begin();
    for (; next != queue.marks.end(); ++next) {
      // What a query proves goes to that mark's continuations, and no further.
      const internal::HostOrder::Scope scope;
      std::optional<absl::Status> outcome = (*next)->Poll();
      if (!outcome.has_value()) break;
      const Ref<GpuMark> mark = std::move(*next);
      --watched_;
      mark->Resolve(*std::move(outcome));
    }
    queue.marks.erase(queue.marks.begin(), next);
  }
  return watched_ != watched_before;
}

}  // namespace sluice::gpu
