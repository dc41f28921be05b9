// Every CUDA driver call that Sluice makes, with the version of its prototype.
//
// cuGetProcAddress returns different prototypes for one name at different
// versions, and cuda.h does not always declare the newest. So each entry is
// typed by PFN_<name>_v<version> and looked up at exactly that version.

#ifndef SLUICE_GPU_DRIVER_ENTRY_POINTS_H_
#define SLUICE_GPU_DRIVER_ENTRY_POINTS_H_

// X(field of Driver, name in the driver, version)
#define SLUICE_CUDA_ENTRY_POINTS(X)                                  \
  X(init, cuInit, 2000)                                              \
  X(driver_get_version, cuDriverGetVersion, 2020)                    \
  X(get_error_name, cuGetErrorName, 6000)                            \
  X(get_error_string, cuGetErrorString, 6000)                        \
  X(device_get, cuDeviceGet, 2000)                                   \
  X(device_get_count, cuDeviceGetCount, 2000)                        \
  X(device_get_name, cuDeviceGetName, 2000)                          \
  X(device_get_attribute, cuDeviceGetAttribute, 2000)                \
  X(device_total_mem, cuDeviceTotalMem, 3020)                        \
  X(device_can_access_peer, cuDeviceCanAccessPeer, 4000)             \
  X(primary_ctx_retain, cuDevicePrimaryCtxRetain, 7000)              \
  X(primary_ctx_release, cuDevicePrimaryCtxRelease, 11000)           \
  X(ctx_get_current, cuCtxGetCurrent, 4000)                          \
  X(ctx_set_current, cuCtxSetCurrent, 4000)                          \
  X(ctx_record_event, cuCtxRecordEvent, 12050)                       \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
  X(stream_create, cuStreamCreate, 2000)                             \
  X(stream_destroy, cuStreamDestroy, 4000)                           \
  X(stream_wait_event, cuStreamWaitEvent, 3020)                      \
  X(stream_synchronize, cuStreamSynchronize, 2000)                   \
  X(stream_query, cuStreamQuery, 2000)                               \
  X(stream_is_capturing, cuStreamIsCapturing, 10000)                 \
  X(event_create, cuEventCreate, 2000)                               \
  X(event_destroy, cuEventDestroy, 4000)                             \
  X(event_record, cuEventRecord, 2000)                               \
  X(event_query, cuEventQuery, 2000)                                 \
  X(event_elapsed_time, cuEventElapsedTime, 12080)                   \
  X(mem_get_info, cuMemGetInfo, 3020)                                \
  X(mem_pool_create, cuMemPoolCreate, 11020)                         \
  X(mem_pool_destroy, cuMemPoolDestroy, 11020)                       \
  X(mem_pool_set_attribute, cuMemPoolSetAttribute, 11020)            \
  X(mem_pool_get_attribute, cuMemPoolGetAttribute, 11020)            \
  X(mem_pool_set_access, cuMemPoolSetAccess, 11020)                  \
  X(mem_pool_trim_to, cuMemPoolTrimTo, 11020)                        \
  X(mem_alloc_from_pool_async, cuMemAllocFromPoolAsync, 11020)       \
  X(mem_free_async, cuMemFreeAsync, 11020)                           \
  X(mem_host_alloc, cuMemHostAlloc, 2020)                            \
  X(mem_free_host, cuMemFreeHost, 2000)                              \
  X(memcpy_htod_async, cuMemcpyHtoDAsync, 3020)                      \
  X(memcpy_dtoh_async, cuMemcpyDtoHAsync, 3020)                      \
  X(memcpy_dtod_async, cuMemcpyDtoDAsync, 3020)                      \
  X(memcpy_peer_async, cuMemcpyPeerAsync, 4000)                      \
  X(memset_d8_async, cuMemsetD8Async, 3020)                          \
  X(memset_d32_async, cuMemsetD32Async, 3020)                        \
  X(module_load_data, cuModuleLoadData, 2000)                        \
  X(module_load_data_ex, cuModuleLoadDataEx, 2010)                   \
  X(module_unload, cuModuleUnload, 2000)                             \
  X(module_get_function, cuModuleGetFunction, 2000)                  \
  X(func_load, cuFuncLoad, 12040)                                    \
  X(func_get_attribute, cuFuncGetAttribute, 2020)                    \
  X(func_set_attribute, cuFuncSetAttribute, 9000)                    \
  X(func_get_param_info, cuFuncGetParamInfo, 12040)                  \
  X(launch_kernel, cuLaunchKernel, 4000)                             \
  X(graph_create, cuGraphCreate, 10000)                              \
  X(graph_add_kernel_node, cuGraphAddKernelNode, 12000)              \
  X(graph_add_memcpy_node, cuGraphAddMemcpyNode, 10000)              \
  X(graph_add_memset_node, cuGraphAddMemsetNode, 10000)              \
  X(graph_destroy, cuGraphDestroy, 10000)                            \
  X(graph_instantiate, cuGraphInstantiateWithFlags, 11040)           \
  X(graph_exec_update, cuGraphExecUpdate, 12000)                     \
  X(graph_exec_destroy, cuGraphExecDestroy, 10000)                   \
  X(graph_launch, cuGraphLaunch, 10000)                              \
  SLUICE_CUDA_NEIGHBOUR_ENTRY_POINTS(X)

// The backend makes none of these. Tests make them to play another library in
// the same process.
#define SLUICE_CUDA_NEIGHBOUR_ENTRY_POINTS(X)          \
  X(ctx_synchronize, cuCtxSynchronize, 2000)           \
  X(stream_begin_capture, cuStreamBeginCapture, 10010) \
  X(stream_end_capture, cuStreamEndCapture, 10000)

#endif  // SLUICE_GPU_DRIVER_ENTRY_POINTS_H_
