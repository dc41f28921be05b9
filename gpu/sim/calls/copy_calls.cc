// Copies and fills.

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>

#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/allocation.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

enum class Direction { kUpload, kDownload, kBetweenDevices };

void DeclareCopy(AccessCheck& check, Direction direction, void* to,
                 const void* from, size_t size) {
  const auto reach = [&](Direction host_side) {
    return direction == host_side ? Reach::kHost : Reach::kAnyDevice;
  };
  const std::optional<Region> source =
      check.Locate({from, size, /*writes=*/false}, reach(Direction::kUpload));
  const std::optional<Region> target =
      check.Locate({to, size, /*writes=*/true}, reach(Direction::kDownload));
  // A download delivers a result, so it must have one. Other copies may move
  // padding.
  if (source && target && direction != Direction::kDownload) {
    check.Copy(*source, *target);
    return;
  }
  if (source) check.Read(*source);
  if (target) check.Write(*target);
}

bool AnyGateIsClosed(const Machine& machine) {
  return std::ranges::any_of(machine.streams, [](const auto& entry) {
    return !entry.second.queue->gates.empty();
  });
}

CUresult Copy(Call& call, Direction direction, void* to, const void* from,
              size_t size, CUstream handle) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (size == 0) return CUDA_SUCCESS;
  if (to == nullptr || from == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = call.Enqueue(
      *stream,
      [direction, to, from, size](AccessCheck& check) {
        DeclareCopy(check, direction, to, from, size);
      },
      [to, from, size] { std::memcpy(to, from, size); });
  if (stream->capture != nullptr) return result;

  // A copy with pageable memory may or may not wait for its stream. It always
  // does where that could deadlock, and never gives away a hidden fault.
  const bool pageable =
      machine.heap.Find(to) == nullptr || machine.heap.Find(from) == nullptr;
  if (result == CUDA_SUCCESS && pageable && machine.calls_until_failure == 0 &&
      (AnyGateIsClosed(machine) || machine.scheduler.Draw(2) == 0)) {
    return call.Drain(*stream) ? CUDA_SUCCESS : kStickyError;
  }
  return result;
}

template <typename T>
CUresult Fill(Call& call, CUdeviceptr to, T value, size_t count,
              CUstream handle) {
  Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  if (to % sizeof(T) != 0 ||
      count > std::numeric_limits<size_t>::max() / sizeof(T))
    return CUDA_ERROR_INVALID_VALUE;
  if (count == 0) return CUDA_SUCCESS;
  T* first = static_cast<T*>(ToPointer(to));
  return call.Enqueue(
      *stream,
      [first, count](AccessCheck& check) {
        check.Access({{first, count * sizeof(T), /*writes=*/true}},
                     Reach::kOwnDevice);
      },
      [first, count, value] { std::fill_n(first, count, value); });
}

// Whether the context is live and, if the address is memory at all, owns it.
CUresult CheckOwner(Machine& machine, CUdeviceptr address, CUcontext context) {
  const int device = machine.DeviceOf(context);
  if (device < 0 || machine.contexts[device].references == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  const Allocation* allocation = machine.heap.Find(ToPointer(address));
  return allocation == nullptr || allocation->device == device
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult MemcpyHtoDAsync(Call& call, CUdeviceptr to, const void* from,
                         size_t size, CUstream handle) {
  return Copy(call, Direction::kUpload, ToPointer(to), from, size, handle);
}

CUresult MemcpyDtoHAsync(Call& call, void* to, CUdeviceptr from, size_t size,
                         CUstream handle) {
  return Copy(call, Direction::kDownload, to, ToPointer(from), size, handle);
}

CUresult MemcpyDtoDAsync(Call& call, CUdeviceptr to, CUdeviceptr from,
                         size_t size, CUstream handle) {
  return Copy(call, Direction::kBetweenDevices, ToPointer(to), ToPointer(from),
              size, handle);
}

CUresult MemcpyPeerAsync(Call& call, CUdeviceptr to, CUcontext to_context,
                         CUdeviceptr from, CUcontext from_context, size_t size,
                         CUstream handle) {
  CUresult result = CheckOwner(call.machine(), to, to_context);
  if (result == CUDA_SUCCESS)
    result = CheckOwner(call.machine(), from, from_context);
  if (result != CUDA_SUCCESS) return result;
  const Stream* stream = call.FindStream(handle);
  if (stream == nullptr) return kStickyError;
  Machine& machine = call.machine();
  if (!machine.heap.IsMappedOn(ToPointer(to), stream->device()) ||
      !machine.heap.IsMappedOn(ToPointer(from), stream->device())) {
    ++machine.staged_peer_copies;
  }
  return MemcpyDtoDAsync(call, to, from, size, handle);
}

CUresult MemsetD8Async(Call& call, CUdeviceptr to, unsigned char value,
                       size_t count, CUstream handle) {
  return Fill<uint8_t>(call, to, value, count, handle);
}

CUresult MemsetD32Async(Call& call, CUdeviceptr to, unsigned value,
                        size_t count, CUstream handle) {
  return Fill<uint32_t>(call, to, value, count, handle);
}

}  // namespace sluice::sim
