// Asks CUB's own host code what it would launch.

#ifndef SLUICE_GPU_SIM_CALLS_CUB_PLAN_H_
#define SLUICE_GPU_SIM_CALLS_CUB_PLAN_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/gpu/sim/machine/device_work.h"
#include "sluice/runtime/ops/array_op_config.h"
#include "sluice/runtime/ops/gemm_config.h"
#include "sluice/runtime/ops/routine_config.h"

namespace sluice::sim {

// Each takes a compute capability such as 90. The results have no operands yet.

// Fails if CUB needs more scratch than programs hold.
absl::Status CheckCubScratch(int capability,
                             const internal::ArrayOpConfig& config);

absl::StatusOr<DeviceWork> PlanArrayOp(int capability,
                                       const internal::ArrayOpConfig& config,
                                       const internal::ArrayOperands& operands);

absl::StatusOr<DeviceWork> PlanRoutine(int capability,
                                       const internal::RoutineConfig& config,
                                       void* const* operands);

// The product without its factors: c = beta * c + bias.
absl::StatusOr<DeviceWork> PlanAddend(int capability,
                                      const internal::GemmConfig& config,
                                      const internal::GemmOperands& operands);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_CUB_PLAN_H_
