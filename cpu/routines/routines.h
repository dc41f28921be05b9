// The library routines on host memory.
//
// Preparing one makes any tables that it needs. A call then allocates nothing,
// and returns when its work is done. Several threads may make calls at once.

#ifndef SLUICE_CPU_ROUTINES_ROUTINES_H_
#define SLUICE_CPU_ROUTINES_ROUTINES_H_

#include "absl/functional/any_invocable.h"
#include "sluice/kernels/simple_kernel.h"
#include "sluice/runtime/ops/routine_config.h"

namespace sluice::internal {
class ThreadPool;
}  // namespace sluice::internal

namespace sluice::cpu {

// What a routine may use.
struct Processor {
  internal::ThreadPool* pool = nullptr;  // For large work, unless it is null.
  internal::VectorLevel level = internal::BestVectorLevel();
};

// It takes the operands that RoutineConfig lists.
using HostRoutine = absl::AnyInvocable<void(void* const* operands) const>;

HostRoutine PrepareOnHost(const internal::TopKConfig& config, Processor on);
HostRoutine PrepareOnHost(const internal::FftConfig& config, Processor on);
HostRoutine PrepareOnHost(const internal::TriangularSolveConfig& config,
                          Processor on);
HostRoutine PrepareOnHost(const internal::CholeskyConfig& config, Processor on);
HostRoutine PrepareOnHost(const internal::IntegerProductConfig& config,
                          Processor on);

}  // namespace sluice::cpu

#endif  // SLUICE_CPU_ROUTINES_ROUTINES_H_
