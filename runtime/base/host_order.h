// What a host thread knows to have finished, as a vector clock.
//
// Work may be ordered through the host: a thread sees an event complete, then
// starts other work. The race checker needs that edge, and must not get it from
// an unrelated, lucky poll on the same thread. So the knowledge travels with
// the logical flow of control. A task starts with what its creator knew, an
// async value passes on what its resolver knew, and a pool passes on what the
// last owner of a block knew.
//
// Only the simulated driver ever creates a clock. Everywhere else each
// HostOrder is empty, and each operation here is one branch.

#ifndef SLUICE_RUNTIME_BASE_HOST_ORDER_H_
#define SLUICE_RUNTIME_BASE_HOST_ORDER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

class HostOrder {
 public:
  class Scope;

  HostOrder() = default;

  // `ticks[i]` is the last known step of timeline i; absent entries are 0.
  explicit HostOrder(std::vector<uint64_t> ticks);

  // What the calling thread knows now.
  static HostOrder Current() { return HostOrder(Ref<const Clock>(current)); }

  // Adds this knowledge to the calling thread's.
  void Adopt() const {
    if (clock_) AdoptSlowly();
  }

  void Join(const HostOrder& other) {
    if (other.clock_) JoinSlowly(other);
  }

  bool empty() const { return !clock_; }
  absl::Span<const uint64_t> ticks() const {
    return clock_ ? clock_->ticks : absl::Span<const uint64_t>();
  }

 private:
  struct Clock : RefCounted {
    explicit Clock(std::vector<uint64_t> ticks) : ticks(std::move(ticks)) {}
    const std::vector<uint64_t> ticks;
  };

  explicit HostOrder(Ref<const Clock> clock) : clock_(std::move(clock)) {}

  static void SetCurrent(const HostOrder& order);
  void AdoptSlowly() const;
  void JoinSlowly(const HostOrder& other);

  static constinit thread_local const Clock* current;  // Owns a reference.

  Ref<const Clock> clock_;
};

// Whatever the thread learns inside the scope, it forgets at the end.
class HostOrder::Scope {
 public:
  Scope() : saved_(Current()) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (current != saved_.clock_.get()) SetCurrent(saved_);
  }

 private:
  const HostOrder saved_;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_HOST_ORDER_H_
