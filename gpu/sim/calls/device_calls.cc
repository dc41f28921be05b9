// Initialisation, devices and primary contexts.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/checker/heap.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/launch/device_attributes.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

constexpr size_t kMaxLeaksListed = 8;

bool Exists(const Call& call, CUdevice device) {
  return device >= 0 && device < call.machine().options.device_count;
}

template <typename T, typename Value>
CUresult Answer(T* result, Value value) {
  if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *result = static_cast<T>(value);
  return CUDA_SUCCESS;
}

// Destroys what the context still owns, and returns a description of each part.
std::vector<std::string> DestroyResources(Machine& machine, int device) {
  std::vector<std::string> leaks;
  const auto count = [&](int64_t number, std::string_view noun) {
    if (number > 0)
      leaks.push_back(absl::StrCat(number, " ", noun, number == 1 ? "" : "s"));
  };
  const auto owned = [&](const auto& object) {
    return object.device == device;
  };
  machine.contexts[device].destroyed.clear();
  machine.streams.EraseIf([&](const Stream& stream) {
    return stream.implicit && owned(*stream.queue);
  });
  count(machine.streams.EraseIf(
            [&](const Stream& stream) { return owned(*stream.queue); }),
        "stream");
  count(machine.events.EraseIf(owned), "event");
  count(machine.graphs.EraseIf(owned), "graph");
  count(machine.executables.EraseIf(owned), "executable graph");
  count(machine.modules.EraseIf(owned), "module");
  machine.functions.EraseIf(owned);
  count(machine.pools.EraseIf(
            [&](const std::shared_ptr<Pool>& pool) { return owned(*pool); }),
        "memory pool");

  int64_t unlisted = 0;
  for (Allocation* allocation : machine.heap.LiveAllocations(device)) {
    if (leaks.size() < kMaxLeaksListed) {
      leaks.push_back(absl::StrCat(
          allocation->size, allocation->pinned ? " pinned" : " device",
          " bytes (", BufferName({allocation, allocation->whole()}), ")"));
    } else {
      ++unlisted;
    }
    machine.heap.Free(*allocation, nullptr, {});
  }
  count(unlisted, "more allocation");
  return leaks;
}

}  // namespace

CUresult Init(Call& call, unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (call.machine().options.device_count == 0) return CUDA_ERROR_NO_DEVICE;
  call.machine().initialized = true;
  return CUDA_SUCCESS;
}

CUresult DriverGetVersion(Call& call, int* version) {
  return Answer(version, call.machine().options.driver_version);
}

CUresult DeviceGet(Call& call, CUdevice* device, int ordinal) {
  if (!Exists(call, ordinal)) return CUDA_ERROR_INVALID_DEVICE;
  return Answer(device, ordinal);
}

CUresult DeviceGetCount(Call& call, int* count) {
  return Answer(count, call.machine().options.device_count);
}

CUresult DeviceGetName(Call& call, char* name, int length, CUdevice device) {
  if (!Exists(call, device)) return CUDA_ERROR_INVALID_DEVICE;
  if (name == nullptr || length <= 0) return CUDA_ERROR_INVALID_VALUE;
  name[std::string_view("Simulated GPU").copy(name, length - 1)] = '\0';
  return CUDA_SUCCESS;
}

CUresult DeviceGetAttribute(Call& call, int* value,
                            CUdevice_attribute attribute, CUdevice device) {
  if (!Exists(call, device)) return CUDA_ERROR_INVALID_DEVICE;
  if (attribute <= 0 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
    return CUDA_ERROR_INVALID_VALUE;
  return Answer(value, AttributeValue(call.machine().options.compute_capability,
                                      attribute));
}

CUresult DeviceTotalMem(Call& call, size_t* bytes, CUdevice device) {
  if (!Exists(call, device)) return CUDA_ERROR_INVALID_DEVICE;
  return Answer(bytes, call.machine().options.device_memory_bytes);
}

CUresult DeviceCanAccessPeer(Call& call, int* answer, CUdevice device,
                             CUdevice peer) {
  if (!Exists(call, device) || !Exists(call, peer))
    return CUDA_ERROR_INVALID_DEVICE;
  return Answer(answer, device != peer && call.machine().options.peer_access);
}

CUresult PrimaryCtxRetain(Call& call, CUcontext* context, CUdevice device) {
  if (!Exists(call, device)) return CUDA_ERROR_INVALID_DEVICE;
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  PrimaryContext& primary = call.machine().contexts[device];
  ++primary.references;
  *context = primary.handle;
  return CUDA_SUCCESS;
}

CUresult PrimaryCtxRelease(Call& call, CUdevice device) {
  if (!Exists(call, device)) return CUDA_ERROR_INVALID_DEVICE;
  int& references = call.machine().contexts[device].references;
  if (references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--references > 0) return CUDA_SUCCESS;

  call.Drain(device);
  const std::vector<std::string> leaks =
      DestroyResources(call.machine(), device);
  if (!leaks.empty()) {
    call.Report(Finding::Kind::kLeak,
                absl::StrCat("resets the context of device ", device,
                             ", which still has ", absl::StrJoin(leaks, ", ")),
                "release each of them before the context");
  }
  return CUDA_SUCCESS;
}

CUresult CtxGetCurrent(Call& call, CUcontext* context) {
  const int device = call.thread().device;
  return Answer(context,
                device < 0 ? nullptr : call.machine().contexts[device].handle);
}

CUresult CtxSetCurrent(Call& call, CUcontext context) {
  const int device = call.machine().DeviceOf(context);
  if (context != nullptr && device < 0) return CUDA_ERROR_INVALID_CONTEXT;
  call.thread().device = device;
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
