// The holds on the arguments of one call to Execute, over all its replicas.
//
// They are taken in the order of the buffers' addresses, so that two callers
// cannot deadlock. Until Commit nothing has changed, and destroying this gives
// them back.

#ifndef SLUICE_THUNKS_EXECUTOR_ARGUMENT_HOLDS_H_
#define SLUICE_THUNKS_EXECUTOR_ARGUMENT_HOLDS_H_

#include <cstddef>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/buffers/scoped_hold.h"
#include "sluice/thunks/execution.h"
#include "sluice/thunks/executor/run.h"
#include "sluice/thunks/format/program_body.h"

namespace sluice::internal {

class ArgumentHolds {
 public:
  explicit ArgumentHolds(const ProgramBody& program) : program_(program) {}

  // Checks the arguments of one replica, and notes which holds they need.
  absl::Status Add(int replica, const Device& device,
                   absl::Span<const Argument> arguments, bool strict_donation);

  // The events for which that replica would park. It takes the holds only to
  // look, and gives them back.
  absl::StatusOr<ValueList> UnsetEvents(int replica);

  absl::Status Take();
  void Release() { holds_.clear(); }

  // Gives each of `runs`, by replica, its arguments. It confirms donations, and
  // turns usage holds into the run's unset usage event. No hold is left.
  void Commit(
      absl::Span<Run* const> runs,
      absl::FunctionRef<void(int replica, int position)> on_unused_donation);

 private:
  struct Claim {
    Buffer* buffer;
    int replica;
    int position;
    bool donate;
    bool strict;
  };

  // Whether no later claim is on the same buffer, once they are sorted.
  bool IsLastOfItsBuffer(size_t claim) const {
    return claim + 1 == claims_.size() ||
           claims_[claim + 1].buffer != claims_[claim].buffer;
  }
  std::string NameOf(int position) const;
  absl::Status Mismatch(const Device& device, int position,
                        const Buffer* buffer) const;
  absl::Status TakeHold(const Claim& claim);

  const ProgramBody& program_;
  absl::InlinedVector<Claim, 4, PoolAllocator<Claim>> claims_;
  // One for each buffer, in the order of the sorted claims.
  absl::InlinedVector<ScopedHold, 4, PoolAllocator<ScopedHold>> holds_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_ARGUMENT_HOLDS_H_
