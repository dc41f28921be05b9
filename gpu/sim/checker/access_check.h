// Checks one operation's accesses to memory, and records them for the next.
//
// It runs when the operation is enqueued. While there is no race, conflicting
// accesses run in the order enqueued, so "written" and "freed" can be decided
// then too.

#ifndef SLUICE_GPU_SIM_CHECKER_ACCESS_CHECK_H_
#define SLUICE_GPU_SIM_CHECKER_ACCESS_CHECK_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/heap.h"
#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/checker/unwritten.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/runtime/base/memory_observer.h"

namespace sluice::sim {

// The memory that an access may touch.
enum class Reach {
  kHost,       // Pinned memory, or pageable memory, which is not checked.
  kAnyDevice,  // Device memory.
  kOwnDevice,  // Pinned memory, or memory of the stream's device.
};

class AccessCheck {
 public:
  // `now` is the operation that `order` added last.
  AccessCheck(Heap& heap, Order& order, const Moment& now)
      : heap_(heap), order_(order), now_(now) {}

  // Returns no region for an empty access, for pageable memory, and on a
  // finding.
  std::optional<Region> Locate(const internal::MemoryAccess& access,
                               Reach reach);

  // Locates and makes the accesses, reads first.
  void Access(absl::Span<const internal::MemoryAccess> accesses, Reach reach);

  void Read(Region region);
  void Write(Region region);

  // These two are for a kernel whose real accesses are checked as it runs, and
  // return what it must not read. If that is anything, the second also makes
  // `leftover`, which the kernel fills in when it has run.
  Unwritten ReadInKernel(Region region);
  Unwritten Update(Region region, std::shared_ptr<Leftover>& leftover);

  // Reading unwritten bytes is no finding here: they stay unwritten in `to`.
  void Copy(Region from, Region to);

  // Allocates or frees: conflicts like a write, but gives the bytes no value.
  void Claim(Region region) { Touch(region, /*writes=*/true); }

  void Fail(Finding finding);

  const OperationInfo& operation() const { return now_.operation->info; }

  // The first, if any.
  std::optional<Finding>& finding() { return finding_; }

  // What can be checked only when the operation's turn comes; null if nothing.
  using LateCheck = std::function<std::optional<Finding>()>;
  LateCheck TakeLateCheck();

 private:
  struct DoubtfulRead {
    NamedPlace place;
    Unwritten unwritten;
  };

  void Touch(Region region, bool writes);

  Heap& heap_;
  Order& order_;
  const Moment& now_;
  std::optional<Finding> finding_;
  std::vector<DoubtfulRead> doubtful_reads_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CHECKER_ACCESS_CHECK_H_
