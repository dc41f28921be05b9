// The simulated driver's entry points. Each takes the arguments of the CUDA
// function that it is named after, and runs once the call has been admitted.
//
// What CUDA defines as an error returns that error. What it leaves undefined is
// a finding.

#ifndef SLUICE_GPU_SIM_CALLS_CALLS_H_
#define SLUICE_GPU_SIM_CALLS_CALLS_H_

#include <cuda.h>

#include <cstddef>
#include <string_view>

#include "sluice/gpu/sim/calls/call.h"

// X(function, name in the driver, version of the prototype, Needs, AfterFault)
//
// A call needs a context where cuda.h lists CUDA_ERROR_INVALID_CONTEXT among
// its results for a stream other than the default one, unless it is how a
// thread finds or gets a context.
#define SLUICE_SIMULATED_CALLS(X)                                           \
  X(Init, cuInit, 2000, kNothing, kWorks)                                   \
  X(DriverGetVersion, cuDriverGetVersion, 2020, kNothing, kWorks)           \
  X(DeviceGet, cuDeviceGet, 2000, kInit, kWorks)                            \
  X(DeviceGetCount, cuDeviceGetCount, 2000, kInit, kWorks)                  \
  X(DeviceGetName, cuDeviceGetName, 2000, kInit, kWorks)                    \
  X(DeviceGetAttribute, cuDeviceGetAttribute, 2000, kInit, kWorks)          \
  X(DeviceTotalMem, cuDeviceTotalMem, 3020, kInit, kWorks)                  \
  X(DeviceCanAccessPeer, cuDeviceCanAccessPeer, 4000, kInit, kWorks)        \
  X(PrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, kInit, kWorks)        \
  X(PrimaryCtxRelease, cuDevicePrimaryCtxRelease, 11000, kInit, kWorks)     \
  X(CtxGetCurrent, cuCtxGetCurrent, 4000, kInit, kWorks)                    \
  X(CtxSetCurrent, cuCtxSetCurrent, 4000, kInit, kWorks)                    \
  X(CtxSynchronize, cuCtxSynchronize, 2000, kContext, kFails)               \
  X(CtxRecordEvent, cuCtxRecordEvent, 12050, kInit, kFails)                 \
  X(ExchangeCaptureMode, cuThreadExchangeStreamCaptureMode, 10010, kInit,   \
    kUnaffected)                                                            \
  X(StreamQuery, cuStreamQuery, 2000, kContext, kFails)                     \
  X(StreamIsCapturing, cuStreamIsCapturing, 10000, kContext, kWorks)        \
  X(StreamCreate, cuStreamCreate, 2000, kContext, kFails)                   \
  X(StreamDestroy, cuStreamDestroy, 4000, kContext, kWorks)                 \
  X(StreamWaitEvent, cuStreamWaitEvent, 3020, kContext, kFails)             \
  X(StreamSynchronize, cuStreamSynchronize, 2000, kContext, kFails)         \
  X(EventCreate, cuEventCreate, 2000, kContext, kFails)                     \
  X(EventDestroy, cuEventDestroy, 4000, kContext, kWorks)                   \
  X(EventRecord, cuEventRecord, 2000, kContext, kFails)                     \
  X(EventQuery, cuEventQuery, 2000, kInit, kDecides)                        \
  X(EventElapsedTime, cuEventElapsedTime, 12080, kContext, kFails)          \
  X(MemPoolCreate, cuMemPoolCreate, 11020, kInit, kFails)                   \
  X(MemPoolDestroy, cuMemPoolDestroy, 11020, kInit, kWorks)                 \
  X(MemPoolSetAttribute, cuMemPoolSetAttribute, 11020, kInit, kFails)       \
  X(MemPoolGetAttribute, cuMemPoolGetAttribute, 11020, kInit, kWorks)       \
  X(MemPoolSetAccess, cuMemPoolSetAccess, 11020, kInit, kFails)             \
  X(MemGetInfo, cuMemGetInfo, 3020, kContext, kWorks)                       \
  X(MemPoolTrimTo, cuMemPoolTrimTo, 11020, kInit, kWorks)                   \
  X(MemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, kInit, kFails)   \
  X(MemFreeAsync, cuMemFreeAsync, 11020, kInit, kWorks)                     \
  X(MemHostAlloc, cuMemHostAlloc, 2020, kContext, kFails)                   \
  X(MemFreeHost, cuMemFreeHost, 2000, kContext, kWorks)                     \
  X(MemcpyHtoDAsync, cuMemcpyHtoDAsync, 3020, kContext, kFails)             \
  X(MemcpyDtoHAsync, cuMemcpyDtoHAsync, 3020, kContext, kFails)             \
  X(MemcpyDtoDAsync, cuMemcpyDtoDAsync, 3020, kContext, kFails)             \
  X(MemcpyPeerAsync, cuMemcpyPeerAsync, 4000, kContext, kFails)             \
  X(MemsetD8Async, cuMemsetD8Async, 3020, kContext, kFails)                 \
  X(MemsetD32Async, cuMemsetD32Async, 3020, kContext, kFails)               \
  X(ModuleLoadData, cuModuleLoadData, 2000, kContext, kFails)               \
  X(ModuleLoadDataEx, cuModuleLoadDataEx, 2010, kContext, kFails)           \
  X(ModuleUnload, cuModuleUnload, 2000, kContext, kWorks)                   \
  X(ModuleGetFunction, cuModuleGetFunction, 2000, kContext, kFails)         \
  X(FuncLoad, cuFuncLoad, 12040, kInit, kFails)                             \
  X(FuncGetAttribute, cuFuncGetAttribute, 2020, kContext, kFails)           \
  X(FuncSetAttribute, cuFuncSetAttribute, 9000, kContext, kFails)           \
  X(FuncGetParamInfo, cuFuncGetParamInfo, 12040, kInit, kFails)             \
  X(LaunchKernel, cuLaunchKernel, 4000, kContext, kFails)                   \
  X(StreamBeginCapture, cuStreamBeginCapture, 10010, kContext, kFails)      \
  X(StreamEndCapture, cuStreamEndCapture, 10000, kContext, kWorks)          \
  X(GraphCreate, cuGraphCreate, 10000, kContext, kFails)                    \
  X(GraphAddKernelNode, cuGraphAddKernelNode, 12000, kContext, kFails)      \
  X(GraphAddMemcpyNode, cuGraphAddMemcpyNode, 10000, kContext, kFails)      \
  X(GraphAddMemsetNode, cuGraphAddMemsetNode, 10000, kContext, kFails)      \
  X(GraphDestroy, cuGraphDestroy, 10000, kInit, kWorks)                     \
  X(GraphInstantiate, cuGraphInstantiateWithFlags, 11040, kContext, kFails) \
  X(GraphExecUpdate, cuGraphExecUpdate, 12000, kContext, kFails)            \
  X(GraphExecDestroy, cuGraphExecDestroy, 10000, kInit, kWorks)             \
  X(GraphLaunch, cuGraphLaunch, 10000, kContext, kFails)

namespace sluice::sim {

inline void* ToPointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);
}

// device_calls.cc
CUresult Init(Call& call, unsigned flags);
CUresult DriverGetVersion(Call& call, int* version);
CUresult DeviceGet(Call& call, CUdevice* device, int ordinal);
CUresult DeviceGetCount(Call& call, int* count);
CUresult DeviceGetName(Call& call, char* name, int length, CUdevice device);
CUresult DeviceGetAttribute(Call& call, int* value,
                            CUdevice_attribute attribute, CUdevice device);
CUresult DeviceTotalMem(Call& call, size_t* bytes, CUdevice device);
CUresult DeviceCanAccessPeer(Call& call, int* answer, CUdevice device,
                             CUdevice peer);
CUresult PrimaryCtxRetain(Call& call, CUcontext* context, CUdevice device);
CUresult PrimaryCtxRelease(Call& call, CUdevice device);
CUresult CtxGetCurrent(Call& call, CUcontext* context);
CUresult CtxSetCurrent(Call& call, CUcontext context);

// context_order_calls.cc
CUresult CtxSynchronize(Call& call);
CUresult CtxRecordEvent(Call& call, CUcontext context, CUevent event);
// The handle of the stream that a default stream's handle means on this thread.
// Other handles are returned as they are.
CUstream ResolveDefaultStream(Call& call, CUstream handle);
// Adds the waits that the legacy stream and blocking streams have for each
// other. Returns false on a finding.
bool FollowLegacyRules(Call& call, Stream& stream);

// stream_calls.cc
CUresult StreamCreate(Call& call, CUstream* handle, unsigned flags);
CUresult StreamDestroy(Call& call, CUstream handle);
CUresult StreamWaitEvent(Call& call, CUstream stream_handle,
                         CUevent event_handle, unsigned flags);
CUresult StreamSynchronize(Call& call, CUstream handle);
CUresult StreamQuery(Call& call, CUstream handle);
CUresult EventCreate(Call& call, CUevent* handle, unsigned flags);
CUresult EventDestroy(Call& call, CUevent handle);
CUresult EventRecord(Call& call, CUevent event_handle, CUstream stream_handle);
CUresult EventQuery(Call& call, CUevent handle);
CUresult EventElapsedTime(Call& call, float* milliseconds, CUevent start_handle,
                          CUevent end_handle);

// memory_calls.cc
CUresult MemPoolCreate(Call& call, CUmemoryPool* handle,
                       const CUmemPoolProps* properties);
CUresult MemPoolDestroy(Call& call, CUmemoryPool handle);
CUresult MemPoolSetAttribute(Call& call, CUmemoryPool handle,
                             CUmemPool_attribute attribute, void* value);
CUresult MemPoolGetAttribute(Call& call, CUmemoryPool handle,
                             CUmemPool_attribute attribute, void* value);
CUresult MemPoolSetAccess(Call& call, CUmemoryPool handle,
                          const CUmemAccessDesc* grants, size_t count);
CUresult MemGetInfo(Call& call, size_t* free, size_t* total);
CUresult MemPoolTrimTo(Call& call, CUmemoryPool handle, size_t keep_bytes);
CUresult MemAllocFromPoolAsync(Call& call, CUdeviceptr* address, size_t size,
                               CUmemoryPool pool_handle,
                               CUstream stream_handle);
CUresult MemFreeAsync(Call& call, CUdeviceptr address, CUstream handle);
CUresult MemHostAlloc(Call& call, void** address, size_t size, unsigned flags);
CUresult MemFreeHost(Call& call, void* address);

// copy_calls.cc
CUresult MemcpyHtoDAsync(Call& call, CUdeviceptr to, const void* from,
                         size_t size, CUstream handle);
CUresult MemcpyDtoHAsync(Call& call, void* to, CUdeviceptr from, size_t size,
                         CUstream handle);
CUresult MemcpyDtoDAsync(Call& call, CUdeviceptr to, CUdeviceptr from,
                         size_t size, CUstream handle);
CUresult MemcpyPeerAsync(Call& call, CUdeviceptr to, CUcontext to_context,
                         CUdeviceptr from, CUcontext from_context, size_t size,
                         CUstream handle);
CUresult MemsetD8Async(Call& call, CUdeviceptr to, unsigned char value,
                       size_t count, CUstream handle);
CUresult MemsetD32Async(Call& call, CUdeviceptr to, unsigned value,
                        size_t count, CUstream handle);

// module_calls.cc
CUresult ModuleLoadData(Call& call, CUmodule* handle, const void* image);
CUresult ModuleLoadDataEx(Call& call, CUmodule* handle, const void* image,
                          unsigned option_count, CUjit_option* options,
                          void** values);
CUresult ModuleUnload(Call& call, CUmodule handle);
CUresult ModuleGetFunction(Call& call, CUfunction* function_handle,
                           CUmodule module_handle, const char* name);
CUresult FuncLoad(Call& call, CUfunction handle);
CUresult FuncGetAttribute(Call& call, int* value,
                          CUfunction_attribute attribute, CUfunction handle);
CUresult FuncSetAttribute(Call& call, CUfunction handle,
                          CUfunction_attribute attribute, int value);
CUresult FuncGetParamInfo(Call& call, CUfunction handle, size_t index,
                          size_t* offset, size_t* size);

// kernel_calls.cc
CUresult LaunchKernel(Call& call, CUfunction function_handle, unsigned grid_x,
                      unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      CUstream stream_handle, void** parameters, void** extra);

// capture_calls.cc
CUresult StreamBeginCapture(Call& call, CUstream handle,
                            CUstreamCaptureMode mode);
CUresult StreamEndCapture(Call& call, CUstream handle, CUgraph* graph);
CUresult StreamIsCapturing(Call& call, CUstream handle,
                           CUstreamCaptureStatus* status);
CUresult ExchangeCaptureMode(Call& call, CUstreamCaptureMode* mode);
// What other calls do while a capture is in progress.
CUresult RefuseIfUnsafe(Call& call, std::string_view name);
CUresult CaptureRecord(Call& call, Stream& stream, Event& event);
CUresult CaptureWait(Call& call, CUstream handle, Stream& stream,
                     const Event& event);

// graph_node_calls.cc
CUresult GraphCreate(Call& call, CUgraph* handle, unsigned flags);
CUresult GraphAddKernelNode(Call& call, CUgraphNode* node, CUgraph graph,
                            const CUgraphNode* after, size_t after_count,
                            const CUDA_KERNEL_NODE_PARAMS* launch);
CUresult GraphAddMemcpyNode(Call& call, CUgraphNode* node, CUgraph graph,
                            const CUgraphNode* after, size_t after_count,
                            const CUDA_MEMCPY3D* copy, CUcontext context);
CUresult GraphAddMemsetNode(Call& call, CUgraphNode* node, CUgraph graph,
                            const CUgraphNode* after, size_t after_count,
                            const CUDA_MEMSET_NODE_PARAMS* fill,
                            CUcontext context);

// graph_calls.cc
CUresult GraphDestroy(Call& call, CUgraph handle);
CUresult GraphInstantiate(Call& call, CUgraphExec* handle, CUgraph graph_handle,
                          unsigned long long flags);
CUresult GraphExecUpdate(Call& call, CUgraphExec handle, CUgraph graph_handle,
                         CUgraphExecUpdateResultInfo* info);
CUresult GraphExecDestroy(Call& call, CUgraphExec handle);
CUresult GraphLaunch(Call& call, CUgraphExec handle, CUstream stream_handle);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_CALLS_CALLS_H_
