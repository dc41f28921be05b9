// Both sides of the hold protocol: ScopedHold, and Buffer's part in it.

#include "sluice/runtime/buffers/scoped_hold.h"

#include <memory>
#include <mutex>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/buffer.h"

namespace sluice {

using internal::AbstractTrackedDeviceBuffer;
using internal::InvalidArgument;
using internal::ScopedHold;

ScopedHold Buffer::GetBufferWithHold(ScopedHold::Type type) {
  if (inherited()) return {internal::InheritedHandleError(), type};
  std::lock_guard lock(monitor_);
  monitor_.Wait([this] { return !donating_; });
  if (const Life life = life_; life != Life::kAlive) [[unlikely]] {
    return {InvalidArgument("the ", ToString(), " has been ",
                            life == Life::kDonated ? "donated" : "deleted"),
            type};
  }
  if (type == ScopedHold::Type::kUsage) {
    ++usage_holds_;
  } else if (type == ScopedHold::Type::kExternal) {
    ++external_holds_;
  } else if (external_holds_ > 0) {
    return {InvalidArgument("the ", ToString(),
                            " cannot be donated while it has an external "
                            "reference"),
            type};
  } else {
    donating_ = true;
    monitor_.Wait([this] { return usage_holds_ == 0; });
  }
  return {*this, *tracked_, type};
}

std::unique_ptr<AbstractTrackedDeviceBuffer> Buffer::Release() {
  if (inherited()) return nullptr;
  std::lock_guard lock(monitor_);
  monitor_.Wait([this] { return !donating_; });
  const bool alive = life_ == Life::kAlive;
  if (alive) life_.store(Life::kDeleted, std::memory_order_release);
  monitor_.Wait([this] { return usage_holds_ == 0; });
  return alive ? std::move(tracked_) : nullptr;
}

absl::Status ScopedHold::status() const {
  switch (state_) {
    case State::kValid:
      return absl::OkStatus();
    case State::kUninitialized:
      return InvalidArgument("the hold was never acquired");
    case State::kMoved:
      return InvalidArgument("the hold has been moved from");
    case State::kConverted:
      return InvalidArgument("the hold has been converted to a usage event");
    case State::kReleased:
      return InvalidArgument("the hold has been released");
    case State::kDonated:
      return InvalidArgument("the hold's donation has been confirmed");
    case State::kError:
      break;
  }
  return error_;
}

void ScopedHold::ConvertUsageHold(Ref<DeviceEvent> event) {
  CHECK(ok() && type_ == Type::kUsage);
  state_ = State::kConverted;
  std::lock_guard lock(buffer_->monitor_);
  tracked_->AddUsageEvent(std::move(event));
  --buffer_->usage_holds_;
  buffer_->monitor_.NotifyAll();
}

void ScopedHold::ConfirmDonation() {
  CHECK(ok() && type_ == Type::kDonation);
  state_ = State::kDonated;
  std::unique_ptr<AbstractTrackedDeviceBuffer> donated;
  {
    std::lock_guard lock(buffer_->monitor_);
    donated = std::move(buffer_->tracked_);
    buffer_->life_.store(Buffer::Life::kDonated, std::memory_order_release);
    buffer_->donating_ = false;
    buffer_->monitor_.NotifyAll();
  }
  donated->ConfirmDonation();
}

void ScopedHold::Release() {
  CHECK(ok());
  state_ = State::kReleased;
  if (buffer_->inherited()) return;
  std::lock_guard lock(buffer_->monitor_);
  if (type_ == Type::kUsage) {
    --buffer_->usage_holds_;
  } else if (type_ == Type::kDonation) {
    buffer_->donating_ = false;
  } else {
    --buffer_->external_holds_;
    if (buffer_->tracked_) buffer_->tracked_->AddUsageEvent(nullptr);
  }
  buffer_->monitor_.NotifyAll();
}

}  // namespace sluice
