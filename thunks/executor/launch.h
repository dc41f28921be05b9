// Enqueues the runs of one call to Execute, all or none.
//
// Add checks a run's arguments and options. Enqueue first waits out any
// back-pressure. Then it takes every hold, in the order of the buffers'
// addresses, so that two callers cannot deadlock. Only then does it commit: it
// turns usage holds into the run's unset usage event, confirms donations, and
// gives the results the run's unset definition event. No hold is left when the
// runs start.

#ifndef SLUICE_THUNKS_EXECUTOR_LAUNCH_H_
#define SLUICE_THUNKS_EXECUTOR_LAUNCH_H_

#include <cstddef>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/buffers/scoped_hold.h"
#include "sluice/thunks/execution.h"
#include "sluice/thunks/loader/loaded_program.h"

namespace sluice::internal {

class Launch {
 public:
  explicit Launch(const Ref<const LoadedProgram>& program)
      : program_(program) {}

  absl::StatusOr<Execution> Add(Device& device,
                                absl::Span<const Argument> arguments,
                                const ExecuteOptions& options);

  // Takes all that Add gave, in order, and gives them their results.
  absl::Status Enqueue(absl::Span<Execution> executions);

 private:
  template <typename T, int kInline>
  using List = absl::InlinedVector<T, kInline, PoolAllocator<T>>;

  static constexpr size_t kInlineClaims = 4;

  struct Claim {
    Claim(Buffer* buffer, int replica, int position, bool donate, bool strict)
        : buffer(buffer),
          replica(replica),
          position(position),
          donate(donate),
          strict(strict) {}

    Buffer* buffer;
    int replica;
    int position;
    bool donate;
    bool strict;
    ScopedHold hold;  // Of a buffer's claims, only the last has one.
  };

  std::string NameOf(int position) const;
  absl::Status Mismatch(const Device& device, int position,
                        const Buffer* buffer) const;
  absl::Status WaitForEarlierRuns();
  absl::StatusOr<ValueList> UnsetEvents(int replica);
  absl::Status TakeHolds();
  absl::Status TakeHold(Claim& claim);
  void Commit(absl::Span<Execution> executions);

  const Ref<const LoadedProgram>& program_;
  List<Run*, 1> runs_;
  List<Run*, 1> behind_promises_;
  List<Claim, kInlineClaims> claims_;
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_EXECUTOR_LAUNCH_H_
