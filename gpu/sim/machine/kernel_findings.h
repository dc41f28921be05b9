// Words the engine's faults as findings.

#ifndef SLUICE_GPU_SIM_MACHINE_KERNEL_FINDINGS_H_
#define SLUICE_GPU_SIM_MACHINE_KERNEL_FINDINGS_H_

#include <string>
#include <string_view>

#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {

// Where an operand lay when its launch was enqueued.
struct OperandName {
  // Such as: "x" (argument 0).
  std::string Text() const;

  NamedPlace place;
  int argument = 0;
};

// `operand` is that of the fault's buffer, or null if it has none.
Finding KernelFinding(const ptx::Fault& fault, const OperationInfo& operation,
                      std::string_view kernel, const OperandName* operand);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_KERNEL_FINDINGS_H_
