// Gives each machine C entry points of its own.
//
// A driver function takes no argument that says which simulator it belongs to.
// So there is a fixed number of slots, each with its own copy of every entry
// point, which only passes on the slot's machine.

#ifndef SLUICE_GPU_SIM_CALLS_SLOTS_H_
#define SLUICE_GPU_SIM_CALLS_SLOTS_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include <memory>

#include "absl/status/statusor.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {

inline constexpr int kSlotCount = 32;

// Makes a machine that holds a slot until it is destroyed.
absl::StatusOr<std::shared_ptr<Machine>> CreateMachineInSlot(
    const SimulatorOptions& options);

// The machine's cuGetProcAddress. What it returns is valid while the machine
// lives.
PFN_cuGetProcAddress_v12000 ProcAddressOf(const Machine& machine);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_SLOTS_H_
