// One operation of a stream that runs device code in the PTX engine: a launch,
// or the several launches, fills and copies of a library call.

#ifndef SLUICE_GPU_SIM_MACHINE_DEVICE_WORK_H_
#define SLUICE_GPU_SIM_MACHINE_DEVICE_WORK_H_

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "sluice/gpu/sim/launch/image.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/graph.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {

struct KernelStep {
  DeviceKernel kernel;  // It has PTX.
  ptx::Dim3 grid = {};
  ptx::Dim3 block = {};
  uint32_t shared_bytes = 0;
  std::vector<std::byte> parameters;
};

// Copies bytes, or with no source sets them to `value`.
struct MemoryStep {
  void* to = nullptr;
  const void* from = nullptr;
  uint8_t value = 0;
  size_t size = 0;
};

struct DeviceWork {
  std::vector<std::variant<KernelStep, MemoryStep>> steps;

  // All the memory that the steps may touch. An output must be whole only after
  // the last of them.
  std::vector<Operand> operands;

  // The operand, if any, that has no value before the steps or after them.
  int scratch = -1;
};

Work WorkOf(Machine& machine, DeviceWork work);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_DEVICE_WORK_H_
