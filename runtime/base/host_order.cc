#include "sluice/runtime/base/host_order.h"

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {
namespace {

bool Covers(absl::Span<const uint64_t> a, absl::Span<const uint64_t> b) {
  for (size_t i = 0; i < b.size(); ++i) {
    if (b[i] > (i < a.size() ? a[i] : 0)) return false;
  }
  return true;
}

}  // namespace

constinit thread_local const HostOrder::Clock* HostOrder::current = nullptr;

HostOrder::HostOrder(std::vector<uint64_t> ticks)
    : clock_(MakeRef<Clock>(std::move(ticks))) {}

void HostOrder::SetCurrent(const HostOrder& order) {
  static const pthread_key_t kThreadExit = [] {
    pthread_key_t key;
    pthread_key_create(&key, [](void*) { SetCurrent(HostOrder()); });
    return key;
  }();
  const Clock* clock = order.clock_.get();
  if (clock != nullptr) clock->AddRef();
  pthread_setspecific(kThreadExit, clock);
  const Ref<const Clock> previous(AdoptRef{}, std::exchange(current, clock));
}

void HostOrder::AdoptSlowly() const {
  HostOrder joined = Current();
  joined.Join(*this);
  if (joined.clock_.get() != current) SetCurrent(joined);
}

void HostOrder::JoinSlowly(const HostOrder& other) {
  if (clock_ == other.clock_ || Covers(ticks(), other.ticks())) return;
  if (Covers(other.ticks(), ticks())) {
    clock_ = other.clock_;
    return;
  }
  std::vector<uint64_t> joined = clock_->ticks;
  joined.resize(std::max(joined.size(), other.ticks().size()));
  for (size_t i = 0; i < other.ticks().size(); ++i) {
    joined[i] = std::max(joined[i], other.ticks()[i]);
  }
  clock_ = MakeRef<Clock>(std::move(joined));
}

}  // namespace sluice::internal
