// All that libsluice_cub_sim.so exports.
//
// That library has the very objects of libsluice_cub.so. In place of NVIDIA's
// runtime, which needs a real driver, it has one that passes each launch, fill
// and copy to a CubDevice. Thread-safe.

#ifndef SLUICE_GPU_SIM_CUB_STAND_IN_RUNTIME_H_
#define SLUICE_GPU_SIM_CUB_STAND_IN_RUNTIME_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "sluice/gpu/library/cub/launchers.h"
#include "sluice/runtime/ops/array_op_config.h"

#pragma GCC visibility push(default)

namespace sluice::sim {

// Both stay in memory for as long as the process lives.
struct CubKernel {
  const void* fatbin = nullptr;
  const char* name = nullptr;  // Mangled.
};

// A method that returns nothing or false fails CUB's call.
class CubDevice {
 public:
  using Dim3 = std::array<uint32_t, 3>;

  // Such as 90.
  virtual int capability() const = 0;

  // The runtime and the driver number their attributes alike.
  virtual int Attribute(int attribute) const = 0;

  // The compute capability of the kernel's PTX, which selects CUB's tuning.
  virtual std::optional<int> PtxCapability(const CubKernel& kernel) = 0;

  // How many blocks a multiprocessor can hold at once.
  virtual std::optional<int> Occupancy(const CubKernel& kernel, int threads,
                                       size_t shared_bytes) = 0;

  virtual bool Launch(const CubKernel& kernel, Dim3 grid, Dim3 block,
                      size_t shared_bytes, void** parameters) = 0;
  virtual void Fill(void* to, uint8_t value, size_t size) = 0;
  virtual void Copy(void* to, const void* from, size_t size) = 0;

 protected:
  ~CubDevice() = default;
};

// As the functions of these names in launchers.h.
gpu::LaunchResult LaunchArrayOp(CubDevice& device,
                                const internal::ArrayOpConfig& config,
                                const internal::ArrayOperands& operands,
                                size_t& scratch_bytes);
gpu::LaunchResult LaunchRoutine(CubDevice& device,
                                const internal::RoutineConfig& config,
                                void* const* operands);
gpu::LaunchResult LaunchAddend(CubDevice& device,
                               const gpu::AddendLaunch& launch);

}  // namespace sluice::sim

#pragma GCC visibility pop

#endif  // SLUICE_GPU_SIM_CUB_STAND_IN_RUNTIME_H_
