// Which step comes next.

#include "sluice/thunks/executor/cursor.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace sluice::internal {
namespace {

class FirstOf final : public AsyncValue {
 public:
  using AsyncValue::AsyncValue;

  void Add(AsyncValue& value) {
    value.AndThen([self = Ref(this)] {
      if (!self->taken_.exchange(true)) self->Resolve();
    });
  }

 private:
  std::atomic<bool> taken_{false};
};

}  // namespace

Cursor::Cursor(RunContext& run, bool looks_ahead)
    : run_(run),
      observer_(run.program().backend->observer()),
      looks_ahead_(looks_ahead),
      steps_left_(run.program().step_limit) {
  Enter(run.program().schedule, 1);
}

void Cursor::Enter(const Schedule& steps, int64_t repeats) {
  if (repeats > 0 && !steps.empty()) {
    frames_.push_back({&steps, 0, repeats, deferred_.size()});
  }
}

absl::StatusOr<Ref<AsyncValue>> Cursor::Advance() {
  while (!frames_.empty()) {
    if (run_.completion().aborted()) return run_.completion().abort_status();
    Frame& frame = frames_.back();
    if (selecting_ != nullptr) {
      if (selector_ready_ && !selector_ready_->IsResolved()) {
        waiting_at_ = selecting_->thunk;
        return selector_ready_;
      }
      SLUICE_RETURN_IF_ERROR(Select());
    } else if (deferred_.size() > frame.first_deferred) {
      SLUICE_ASSIGN_OR_RETURN(const bool moved, CatchUp());
      if (moved) continue;
      if (!CanLookAhead(frame)) return FirstDeferredEvent(frame);
      SLUICE_RETURN_IF_ERROR(TakeNext(frame));
    } else if (frame.next < frame.steps->size()) {
      SLUICE_RETURN_IF_ERROR(
          Take((*frame.steps)[frame.next++], deferred_.size()));
    } else if (--frame.repeats_left > 0) {
      frame.next = 0;
    } else {
      frames_.pop_back();
    }
  }
  return nullptr;
}

bool Cursor::CanLookAhead(const Frame& frame) const {
  return looks_ahead_ && frame.next < frame.steps->size() &&
         deferred_.size() - frame.first_deferred < kMaxDeferred &&
         deferred_.back().step->kind != Step::Kind::kExitIfZero;
}

absl::Status Cursor::TakeNext(Frame& frame) {
  const Step& step = (*frame.steps)[frame.next++];
  if (!Conflicts(step, frame.first_deferred, deferred_.size())) {
    return Take(step, deferred_.size());
  }
  deferred_.push_back({&step});
  return absl::OkStatus();
}

// Takes the top frame's deferred steps that can now go. Returns whether any
// did.
absl::StatusOr<bool> Cursor::CatchUp() {
  const size_t depth = frames_.size();
  Frame& frame = frames_.back();
  bool moved = false;
  for (size_t i = frame.first_deferred; i < deferred_.size();) {
    const Step& step = *deferred_[i].step;
    const bool ready =
        deferred_[i].event
            ? deferred_[i].event->IsDefined()
            : frame.rescan && !Conflicts(step, frame.first_deferred, i);
    if (!ready) {
      ++i;
      continue;
    }
    const Ref<DeviceEvent> event = std::move(deferred_[i].event);
    deferred_.erase(deferred_.begin() + i);
    moved = frame.rescan = true;
    if (event) {
      SLUICE_RETURN_IF_ERROR(FinishWaiting(step, *event));
      continue;
    }
    SLUICE_RETURN_IF_ERROR(Take(step, i));
    if (frames_.size() > depth || selecting_ != nullptr ||
        run_.completion().aborted())
      return true;
  }
  frame.rescan = false;
  return moved;
}

// The nearest step is the likeliest conflict.
bool Cursor::Conflicts(const Step& step, size_t first, size_t last) const {
  const Footprint& footprint = step.details->footprint;
  for (size_t i = last; i > first; --i) {
    if (footprint.ConflictsWith(deferred_[i - 1].step->details->footprint))
      return true;
  }
  return false;
}

// The oldest deferred step has an event, or nothing would hold it back.
Ref<AsyncValue> Cursor::FirstDeferredEvent(const Frame& frame) {
  const auto waiting = absl::MakeSpan(deferred_).subspan(frame.first_deferred);
  waiting_at_ = waiting.front().step->thunk;
  int events = 0;
  for (const auto& [step, event] : waiting) events += event != nullptr;
  if (events == 1) return waiting.front().event;
  auto first = MakeRef<FirstOf>(waiting.front().event->origin());
  for (const auto& [step, event] : waiting) {
    if (event) first->Add(*event);
  }
  return first;
}

void Cursor::Clear() {
  deferred_.clear();
  selector_ready_ = nullptr;
  selector_copy_ = nullptr;
}

}  // namespace sluice::internal
