#include "sluice/gpu/sim/cub/stand_in_runtime.h"

#include <cuda_runtime_api.h>
#include <fatbinary_section.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

namespace sluice::sim {
namespace {

// CUB keeps what it has learnt about each of this many devices. Simulators may
// differ in their compute capability, so that serves as the device's number.
constexpr int kDeviceCount = 128;

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
};

thread_local CubDevice* device = nullptr;
thread_local Configuration configuration;
thread_local cudaError_t last_error = cudaSuccess;

// By the address of the host's stub. It is filled while the library loads, and
// never destroyed, since other threads may launch during the exit.
std::map<const void*, CubKernel>& Kernels() {
  static auto* const kernels = new std::map<const void*, CubKernel>();
  return *kernels;
}

cudaError_t Conclude(bool succeeded) {
  if (succeeded) return cudaSuccess;
  return last_error = cudaErrorInvalidDeviceFunction;
}

cudaError_t Launch(const void* stub, dim3 grid, dim3 block, size_t shared_bytes,
                   void** parameters) {
  return Conclude(device->Launch(Kernels().at(stub), {grid.x, grid.y, grid.z},
                                 {block.x, block.y, block.z}, shared_bytes,
                                 parameters));
}

}  // namespace

gpu::LaunchResult LaunchArrayOp(CubDevice& on,
                                const internal::ArrayOpConfig& config,
                                const internal::ArrayOperands& operands,
                                size_t& scratch_bytes) {
  device = &on;
  return gpu::LaunchArrayOp(config, operands, scratch_bytes, nullptr);
}

gpu::LaunchResult LaunchRoutine(CubDevice& on,
                                const internal::RoutineConfig& config,
                                void* const* operands) {
  device = &on;
  return gpu::LaunchRoutine(config, operands, nullptr);
}

gpu::LaunchResult LaunchAddend(CubDevice& on, const gpu::AddendLaunch& launch) {
  device = &on;
  return gpu::LaunchAddend(launch, nullptr);
}

extern "C" {

// nvcc's protocol for registering and launching kernels. A module's handle is
// its fatbin, and a kernel's is its stub.

void** __cudaRegisterFatBinary(void* wrapper) {
  const void* fatbin = static_cast<__fatBinC_Wrapper_t*>(wrapper)->data;
  return static_cast<void**>(const_cast<void*>(fatbin));
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }

// The host never touches the kernels' variables.
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int,
                       int) {}

void __cudaRegisterFunction(void** fatbin, const char* stub, char*,
                            const char* name, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
  Kernels()[stub] = {fatbin, name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     CUstream_st*) {
  configuration = {grid, block, shared_bytes};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block,
                                       size_t* shared_bytes, void* stream) {
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = nullptr;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block,
                               void** parameters, size_t shared_bytes,
                               cudaStream_t) {
  return Launch(kernel, grid, block, shared_bytes, parameters);
}

// The documented calls.

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                const void* stub, void** parameters) {
  return Launch(stub, config->gridDim, config->blockDim,
                config->dynamicSmemBytes, parameters);
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDeviceCount;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* number) {
  *number = std::clamp(device->capability(), 0, kDeviceCount - 1);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int) { return cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = device->Attribute(attribute);
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes,
                                  const void* stub) {
  const std::optional<int> ptx = device->PtxCapability(Kernels().at(stub));
  *attributes = {};
  attributes->ptxVersion = ptx.value_or(0);
  attributes->binaryVersion = device->capability();
  return Conclude(ptx.has_value());
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* stub, int threads, size_t shared_bytes, unsigned) {
  const std::optional<int> found =
      device->Occupancy(Kernels().at(stub), threads, shared_bytes);
  *blocks = found.value_or(0);
  return Conclude(found.has_value());
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t) {
  device->Fill(to, static_cast<uint8_t>(value), size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size,
                            cudaMemcpyKind, cudaStream_t) {
  device->Copy(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  return std::exchange(last_error, cudaSuccess);
}

cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorInvalidDeviceFunction
             ? "cudaErrorInvalidDeviceFunction"
             : "an error of CUB's own";
}

}  // extern "C"

}  // namespace sluice::sim
