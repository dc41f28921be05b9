// Modules and their functions.

#include <cuda.h>

#include <cstddef>
#include <optional>
#include <utility>

#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/launch/image.h"
#include "sluice/gpu/sim/launch/launch_limits.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {

CUresult ModuleLoadData(Call& call, CUmodule* handle, const void* image) {
  if (handle == nullptr || image == nullptr) return CUDA_ERROR_INVALID_VALUE;
  Module module = {.device = call.thread().device};
  const CUresult result =
      ReadImage(static_cast<const char*>(image), module.kernels);
  if (result != CUDA_SUCCESS) return result;
  if (!call.Drain(module.device)) return kStickyError;
  *handle = call.machine().modules.Add(std::move(module));
  return CUDA_SUCCESS;
}

CUresult ModuleLoadDataEx(Call& call, CUmodule* handle, const void* image,
                          unsigned option_count, CUjit_option* options,
                          void** values) {
  if (option_count > 0 && (options == nullptr || values == nullptr))
    return CUDA_ERROR_INVALID_VALUE;
  return ModuleLoadData(call, handle, image);
}

CUresult ModuleUnload(Call& call, CUmodule handle) {
  Machine& machine = call.machine();
  const Module* module = call.Find(machine.modules, handle, "module");
  if (module == nullptr) return kStickyError;
  if (module->device != call.thread().device) return CUDA_ERROR_INVALID_CONTEXT;
  call.Drain(module->device);
  machine.functions.EraseIf(
      [&](const Function& function) { return function.module == handle; });
  machine.modules.Erase(handle);
  return CUDA_SUCCESS;
}

CUresult ModuleGetFunction(Call& call, CUfunction* function_handle,
                           CUmodule module_handle, const char* name) {
  Machine& machine = call.machine();
  Module* module = call.Find(machine.modules, module_handle, "module");
  if (module == nullptr) return kStickyError;
  if (function_handle == nullptr || name == nullptr)
    return CUDA_ERROR_INVALID_VALUE;
  if (module->kernels && !module->kernels->contains(name))
    return CUDA_ERROR_NOT_FOUND;
  CUfunction& handle = module->functions[name];
  if (handle == nullptr) {
    Function function = {.module = module_handle, .device = module->device};
    if (module->kernels) function.facts = module->kernels->at(name);
    handle = machine.functions.Add(std::move(function));
  }
  *function_handle = handle;
  return CUDA_SUCCESS;
}

CUresult FuncLoad(Call& call, CUfunction handle) {
  Function* function = call.Find(call.machine().functions, handle, "function");
  if (function == nullptr) return kStickyError;
  if (!function->loaded) function->loaded = call.Drain(function->device);
  return function->loaded ? CUDA_SUCCESS : kStickyError;
}

CUresult FuncGetAttribute(Call& call, int* value,
                          CUfunction_attribute attribute, CUfunction handle) {
  Function* function = call.Find(call.machine().functions, handle, "function");
  if (function == nullptr) return kStickyError;
  if (value == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) {
    *value = static_cast<int>(function->max_threads());
  } else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    *value = static_cast<int>(function->max_shared_bytes);
  } else {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  return CUDA_SUCCESS;
}

CUresult FuncSetAttribute(Call& call, CUfunction handle,
                          CUfunction_attribute attribute, int value) {
  Function* function = call.Find(call.machine().functions, handle, "function");
  if (function == nullptr) return kStickyError;
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return CUDA_ERROR_NOT_SUPPORTED;
  if (value < 0 || std::cmp_greater(value, kMaxOptInSharedBytes))
    return CUDA_ERROR_INVALID_VALUE;
  function->max_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult FuncGetParamInfo(Call& call, CUfunction handle, size_t index,
                          size_t* offset, size_t* size) {
  Function* function = call.Find(call.machine().functions, handle, "function");
  if (function == nullptr) return kStickyError;
  if (!function->facts) return CUDA_ERROR_NOT_SUPPORTED;
  if (offset == nullptr || index >= function->facts->parameters.size())
    return CUDA_ERROR_INVALID_VALUE;
  *offset = function->facts->parameters[index].offset;
  if (size != nullptr) *size = function->facts->parameters[index].size;
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
