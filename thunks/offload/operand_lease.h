// Keeps a host function's operands allocated after it has returned, for
// languages in which a function can always keep what it is given.

#ifndef SLUICE_THUNKS_OFFLOAD_OPERAND_LEASE_H_
#define SLUICE_THUNKS_OFFLOAD_OPERAND_LEASE_H_

#include <vector>

#include "sluice/runtime/backend/staging_pool.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

// It promises only that the addresses stay valid: the run goes on using the
// bytes. So a function whose lease is still held must return an error. A lease
// may be dropped on any thread.
class OperandLease final : public RefCounted {
 public:
  // Surrounds a call, during which the run keeps the memory.
  class Offer {
   public:
    Offer();
    Offer(const Offer&) = delete;
    Offer& operator=(const Offer&) = delete;
    ~Offer();

    // The lease, if one was taken and is still held. The caller fills it in.
    OperandLease* outstanding() const {
      return lease_ && !lease_->IsUnique() ? lease_.get() : nullptr;
    }

   private:
    friend class OperandLease;

    Offer* const outer_;
    Ref<OperandLease> lease_;
  };

  // For the host function that this thread is running, which it must be.
  static Ref<OperandLease> Take();
  static bool IsHeld();

  std::vector<Ref<RawBuffer>> buffers;
  Ref<Staging> staging;
  Ref<DeviceEvent> staging_written;  // Set with `staging`; its last use.

 private:
  ~OperandLease() override;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_OFFLOAD_OPERAND_LEASE_H_
