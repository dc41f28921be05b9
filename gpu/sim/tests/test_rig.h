// A simulator and its raw driver table, with one-line forms of the calls that
// tests make. A helper that returns no result expects success.

#ifndef SLUICE_GPU_SIM_TESTS_TEST_RIG_H_
#define SLUICE_GPU_SIM_TESTS_TEST_RIG_H_

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/gpu/driver/driver.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {

inline constexpr CUresult kFailed = CUDA_ERROR_ILLEGAL_ADDRESS;
// A fatbin with no image, so that its kernels run their host forms.
inline constexpr char kFatbin[16] = "\x50\xed\x55\xba\x01\x00\x10";

// Buffers hold this many int32_t unless a test says otherwise.
inline constexpr int64_t kCount = 16;
inline constexpr size_t kBytes = kCount * sizeof(int32_t);

inline CUdeviceptr Address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}
inline internal::MemoryAccess Reads(const void* data, size_t size = kBytes) {
  return {data, size, false};
}
inline internal::MemoryAccess Writes(const void* data, size_t size = kBytes) {
  return {data, size, true};
}

class Rig {
 public:
  // Each device has these, and a context that is retained.
  struct Device {
    CUcontext context = nullptr;
    CUmemoryPool pool = nullptr;  // Inserts no waits of its own.
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    CUstream compute = nullptr;
    CUstream upload = nullptr;
    CUstream download = nullptr;
  };

  // Leaves device 0 current.
  explicit Rig(const SimulatorOptions& options = {});

  void Bind(int device);
  CUstream NewStream(std::string_view name);
  CUevent NewEvent();
  CUevent Record(CUstream stream);

  // Makes `stream` wait for what `other`, of the current device, holds now.
  void Wait(CUstream stream, CUstream other);

  // Polls until the answer is not NOT_READY, or it plainly never will be.
  CUresult Poll(CUevent event);
  void Finish(CUstream stream);

  int32_t* Allocate(CUstream stream, size_t bytes = kBytes);
  void Free(const void* data, CUstream stream);
  int32_t* Pin(size_t bytes = kBytes);

  CUresult Fill(CUstream stream, int32_t* data, int32_t value,
                int64_t count = kCount);
  CUresult Upload(CUstream stream, int32_t* to, const int32_t* from);
  CUresult Download(CUstream stream, int32_t* to, const int32_t* from);
  CUresult Launch(CUstream stream, HostKernel body, const KernelArgs& args,
                  absl::Span<const internal::MemoryAccess> accesses);

  // Launches to[i] = from[i] + 1.
  CUresult Increment(CUstream stream, int32_t* to, int32_t* from);

  // Launches a kernel that appends `label` to `ran`.
  CUresult Mark(CUstream stream, char label);

  // Downloads and waits.
  std::vector<int32_t> Values(CUstream stream, const int32_t* data);

  // Destroys what the constructor made, contexts last.
  void ShutDown();

  // The report of the only finding, or else text that says how many there are.
  std::string Report() const;

  std::shared_ptr<Simulator> sim;
  gpu::Driver cu;
  gpu::Annotations* notes = nullptr;
  std::vector<Device> devices;
  std::string ran;

  // Device 0's.
  CUstream compute = nullptr;
  CUstream upload = nullptr;
  CUstream download = nullptr;

 private:
  int current_ = 0;
};

// Runs a test under each schedule, and under several random ones.
class EverySchedule : public testing::TestWithParam<int> {
 protected:
  static SimulatorOptions Options(int device_count = 1) {
    return {.seed = static_cast<uint64_t>(GetParam()),
            .device_count = device_count};
  }
};

#define SLUICE_TEST_EVERY_SCHEDULE(suite) \
  using suite = EverySchedule;            \
  INSTANTIATE_TEST_SUITE_P(Seeds, suite, testing::Range(0, 8))

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_TESTS_TEST_RIG_H_
