// One operation of a stream that has no PTX to run: a kernel's host form, a
// matrix product or a custom call. Only its declared accesses are checked.

#ifndef SLUICE_GPU_SIM_MACHINE_HOST_WORK_H_
#define SLUICE_GPU_SIM_MACHINE_HOST_WORK_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/graph.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {

struct HostWork {
  // These two are for a profile. The second is a literal.
  std::string name;
  std::string_view why_not_counted;

  // All of one that it updates counts as written afterwards.
  std::vector<Operand> operands;

  bool skipped = false;                // Nothing computes its outputs.
  std::function<absl::Status()> body;  // May be null.

  // What a host form is given. With any, stray writes are looked for.
  std::vector<const void*> pointers;
};

Work HostWorkOf(Machine& machine, HostWork work);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_HOST_WORK_H_
