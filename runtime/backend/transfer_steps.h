// The steps that uploads, downloads and copies have in common.

#ifndef SLUICE_RUNTIME_BACKEND_TRANSFER_STEPS_H_
#define SLUICE_RUNTIME_BACKEND_TRANSFER_STEPS_H_

#include <cstddef>
#include <utility>

#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/device.h"

namespace sluice::internal {

// Up to this size, copying on the spot is cheaper than waking a worker.
inline constexpr size_t kInlineCopyBytes = size_t{128} << 10;

inline Ref<AsyncValue> NewAllocationValue() {
  return MakeRef<AsyncValue>(ValueOrigin{"an allocation"});
}

// Once `ready` has resolved, fails `outcome` with its error, or else calls
// `step`, which takes over resolving it. `step` may enqueue device work, and it
// must keep the backend alive.
template <typename Step>
void WhenReady(Backend& backend, const Ref<AsyncValue>& ready,
               Ref<AsyncValue> outcome, Step step) {
  WaitGraph::AddEdge(*outcome, *ready);
  ready->AndThen([&backend, ready, outcome = std::move(outcome),
                  step = std::move(step)]() mutable {
    if (ready->status().ok()) {
      RunOffWatcher(backend.transfer_workers(), std::move(step));
    } else {
      outcome->Resolve(ready->status());
    }
  });
}

// From when `start` resolves until `use` is defined, a transfer needs no user
// code. If it is the last use of a deleted buffer, that is a free in flight.
void ExpectFreeDuring(MemorySpace& space, const Ref<AsyncValue>& start,
                      Ref<DeviceEvent> use);

// Calls `step`, which moves `size` bytes on the host: here if it is small.
template <typename Step>
void RunCopyStep(Device& device, size_t size, Step step) {
  if (size <= kInlineCopyBytes && !this_thread_role.polls_events) {
    step();
    return;
  }
  // The copy may be the last use of a deleted buffer.
  device.backend().transfer_workers().Schedule(
      [expected = MemorySpace::ExpectedFree(device.memory_space()),
       step = std::move(step)]() mutable {
        // What the step holds goes before anyone looks for the free.
        auto finished = std::move(step);
        finished();
      });
}

// A memcpy. Given a backend, a large one uses several of its threads.
void CopyBytes(Backend* backend, void* to, const void* from, size_t size);

// Does a copy between host-addressable regions on this thread.
absl::Status CopyOnHost(Backend& backend, std::string_view name,
                        const CopyOp& copy);

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BACKEND_TRANSFER_STEPS_H_
