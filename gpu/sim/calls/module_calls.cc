// Modules and their functions.

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/launch/image.h"
#include "sluice/gpu/sim/launch/launch_limits.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

CUresult ResultOfLoad(const absl::Status& error) {
  if (absl::IsResourceExhausted(error)) return CUDA_ERROR_OUT_OF_MEMORY;
  if (absl::IsUnimplemented(error)) return CUDA_ERROR_NOT_SUPPORTED;
  const bool too_new = absl::IsFailedPrecondition(error) &&
                       absl::StrContains(error.message(), ".version");
  return too_new ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_PTX;
}

Function FunctionOf(CUmodule module, int device, DeviceKernel kernel) {
  Function function = {module, device, std::move(kernel)};
  if (const auto& signature = function.kernel.signature) {
    function.max_threads = std::min(
        kMaxBlockThreads, signature->max_threads.value_or(kMaxBlockThreads));
    function.static_shared_bytes = signature->static_shared_bytes;
    function.max_shared_bytes -=
        std::min(kMaxSharedBytes, signature->static_shared_bytes);
  }
  return function;
}

}  // namespace

CUresult ModuleLoadData(Call& call, CUmodule* handle, const void* image) {
  if (handle == nullptr || image == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const auto* const bytes = static_cast<const char*>(image);
  if (!Image::IsImage(bytes)) return CUDA_ERROR_INVALID_IMAGE;
  absl::StatusOr<Image> loaded =
      Image::Load(bytes, call.machine().options.compute_capability);
  if (!loaded.ok()) {
    return call.Refuse(ResultOfLoad(loaded.status()),
                       std::string(loaded.status().message()));
  }
  const int device = call.thread().device;
  if (!call.Drain(device)) return kStickyError;
  *handle = call.machine().modules.Add({device, *std::move(loaded)});
  return CUDA_SUCCESS;
}

CUresult ModuleLoadDataEx(Call& call, CUmodule* handle, const void* image,
                          unsigned option_count, CUjit_option* options,
                          void** values) {
  if (option_count > 0 && (options == nullptr || values == nullptr))
    return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = ModuleLoadData(call, handle, image);
  char* log = nullptr;
  size_t room = 0;
  for (unsigned i = 0; i < option_count; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) {
      log = static_cast<char*>(values[i]);
    } else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      room = static_cast<unsigned>(reinterpret_cast<uintptr_t>(values[i]));
    }
  }
  // What a real driver would not refuse does not belong in its compiler's log.
  if (log != nullptr && room > 0 &&
      (result == CUDA_ERROR_INVALID_PTX ||
       result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)) {
    log[std::exchange(call.thread().refusal, "").copy(log, room - 1)] = '\0';
  }
  return result;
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
  CUfunction& handle = module->functions[name];
  if (handle == nullptr) {
    absl::StatusOr<DeviceKernel> kernel = module->image.Find(name);
    if (absl::IsNotFound(kernel.status())) return CUDA_ERROR_NOT_FOUND;
    if (!kernel.ok()) {
      return call.Refuse(ResultOfLoad(kernel.status()),
                         absl::StrCat("the simulator cannot run kernel '", name,
                                      "': ", kernel.status().message()));
    }
    handle = machine.functions.Add(
        FunctionOf(module_handle, module->device, *std::move(kernel)));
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
    *value = static_cast<int>(function->max_threads);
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
  if (value < 0 ||
      int64_t{value} + function->static_shared_bytes > kMaxOptInSharedBytes)
    return CUDA_ERROR_INVALID_VALUE;
  function->max_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult FuncGetParamInfo(Call& call, CUfunction handle, size_t index,
                          size_t* offset, size_t* size) {
  Function* function = call.Find(call.machine().functions, handle, "function");
  if (function == nullptr) return kStickyError;
  const auto& signature = function->kernel.signature;
  if (!signature) return CUDA_ERROR_NOT_SUPPORTED;
  if (offset == nullptr || index >= signature->parameters.size())
    return CUDA_ERROR_INVALID_VALUE;
  *offset = signature->parameters[index].offset;
  if (size != nullptr) *size = signature->parameters[index].size;
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
