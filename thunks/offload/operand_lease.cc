#include "sluice/thunks/offload/operand_lease.h"

#include <utility>

#include "absl/log/check.h"

namespace sluice::internal {
namespace {

constinit thread_local OperandLease::Offer* current_offer = nullptr;

}  // namespace

OperandLease::Offer::Offer() : outer_(std::exchange(current_offer, this)) {}

OperandLease::Offer::~Offer() { current_offer = outer_; }

Ref<OperandLease> OperandLease::Take() {
  CHECK(current_offer != nullptr);
  Ref<OperandLease>& lease = current_offer->lease_;
  if (!lease) lease = MakeRef<OperandLease>();
  return lease;
}

bool OperandLease::IsHeld() { return current_offer->outstanding() != nullptr; }

// Whoever borrows the block next must come after the device's use of it.
OperandLease::~OperandLease() {
  if (!staging) return;
  staging_written->OnComplete(
      [staging = std::move(staging)](const absl::Status&) {});
}

}  // namespace sluice::internal
