// The simulated device, which has an H100's sizes.

#ifndef SLUICE_GPU_SIM_LAUNCH_DEVICE_ATTRIBUTES_H_
#define SLUICE_GPU_SIM_LAUNCH_DEVICE_ATTRIBUTES_H_

#include <cuda.h>

#include <cstdint>

namespace sluice::sim {

// It is 0 for those that do not matter to a runtime.
int64_t AttributeValue(int capability, CUdevice_attribute attribute);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_DEVICE_ATTRIBUTES_H_
