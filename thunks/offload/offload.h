// One call from a run to user code on the host.
//
// Starting it records an event on the thunk's stream and returns. From there it
// goes on by itself, one continuation after another:
//
//   1. It reserves staging for its arguments and results together.
//   2. It copies the arguments there, on a side stream, behind the event.
//   3. When the host has seen those copies finish, a host worker calls the
//      function.
//   4. That worker enqueues the copies of the results, and so defines the event
//      that the Done thunk waits for.
//
// No stream waits for the host at any point. A slice that the host can address
// is used in place and skips the copies; on the CPU backend, that is all of
// them.

#ifndef SLUICE_THUNKS_OFFLOAD_OFFLOAD_H_
#define SLUICE_THUNKS_OFFLOAD_OFFLOAD_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "sluice/runtime/backend/tracing.h"
#include "sluice/runtime/host_executable.h"
#include "sluice/thunks/context/run_context.h"
#include "sluice/thunks/format/allocation.h"
#include "sluice/thunks/format/host_execute_async_events.h"

namespace sluice::internal {

// What is the same for all calls of one thunk on one device.
struct OffloadPlan {
  struct Operand {
    const ShapedSlice* slice;
    std::optional<size_t> staging_offset;  // Empty if it is used in place.
  };

  // Decides which slices are staged, once the fields below are set. They
  // outlive the plan.
  absl::Status Place(const Device& device,
                     const std::vector<ShapedSlice>& arguments,
                     const std::vector<ShapedSlice>& results);

  std::string name;
  HostExecuteAsyncEvents* async_events = nullptr;
  std::function<absl::Status(const HostCall&, const RunContext&)> function;
  std::shared_ptr<HostOffloadingAllocator> allocator;  // Or null, for the pool.
  bool allows_in_place = true;  // A result may be an argument's memory.
  bool pure = false;            // Calls in flight together may overlap.
  bool is_side_effect = false;  // It takes its turn among the run's callbacks.

  std::vector<Operand> operands;  // The arguments, then the results.
  size_t argument_count = 0;
  size_t staging_bytes = 0;
};

absl::Status StartOffload(const OffloadPlan& plan, RunContext& run,
                          Stream& stream);

// The Done half of any asynchronous pair.
absl::Status FinishAsync(HostExecuteAsyncEvents& async_events, RunContext& run,
                         Stream& stream);

// How a host function or a callback appears in a trace. Its call ends at
// `results`.
SpanInfo DescribeHostCall(const std::string& name, const RunContext& run,
                          const DeviceEvent& results);

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_OFFLOAD_OFFLOAD_H_
