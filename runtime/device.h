// One GPU, or one of the CPU backend's devices.
//
// A device belongs to its client, and also stays valid while any buffer or
// executable of that client exists. It is thread-safe.

#ifndef SLUICE_RUNTIME_DEVICE_H_
#define SLUICE_RUNTIME_DEVICE_H_

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/async/work_runner.h"
#include "sluice/runtime/backend/stream.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/memory_kind.h"
#include "sluice/runtime/memory_space.h"

namespace sluice {
namespace internal {

class Backend;

// Copies between any kinds of memory, apart from the compute streams.
struct Transfer {
  std::string_view name;  // It and the memory last until `done` completes.
  PoolVector<CopyOp> copies;
  Ref<DeviceEvent> after;  // Null, or defined and not failed.
  Ref<DeviceEvent> done;   // Unset. The device defines it, on failure too.

  size_t total_size() const {
    size_t size = 0;
    for (const CopyOp& copy : copies) size += copy.size;
    return size;
  }
};

// What a device can do. The executor asks this, and never which backend it is.
struct DeviceCapabilities {
  // Each call on a stream does its work before it returns. So the host may read
  // a result at once, and a wait between streams adds nothing to program order.
  bool is_synchronous = false;

  // It runs the host forms of kernels and custom calls, and not the GPU forms.
  bool runs_host_code = false;

  // Stream::NewRecording works.
  bool records_graphs = false;

  // This many of the backend's device workers may call one stream at the same
  // time, with operations that do not conflict.
  int parallel_operations = 1;
};

// Estimates, with loops multiplied out.
struct RunSize {
  double thunks = 0;
  double operations = 0;  // Of arithmetic, in those thunks.
};

}  // namespace internal

class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  // The device's index in its client.
  int ordinal() const { return ordinal_; }

  // For instance "cuda:0".
  const std::string& name() const { return name_; }

  // The hardware, in words.
  const std::string& description() const { return description_; }

  MemorySpace& memory_space(MemoryKind kind = MemoryKind::kDevice) const {
    return *memory_spaces_[static_cast<int>(kind)];
  }

  // Internal.

  static constexpr int kMaxComputeStreams = 8;

  internal::Backend& backend() const { return backend_; }
  const internal::DeviceCapabilities& capabilities() const {
    return capabilities_;
  }

  virtual Ref<DeviceEvent> NewEvent(internal::ValueOrigin origin) = 0;

  // Stream 0 always exists. Others are made on first use, which may stall the
  // device, so programs ask for theirs at load.
  virtual absl::StatusOr<internal::Stream*> ComputeStream(int index) = 0;

  // The stream on which a transfer from `source` writes this device's memory.
  // Memory that is allocated on it needs no other ordering for that transfer.
  virtual internal::Stream& InboundStream(MemoryKind source) = 0;

  // Starts a transfer, and never blocks. Not from the completion watcher.
  virtual void Start(internal::Transfer transfer) = 0;

  // Where a run should be dispatched, or null for the calling thread.
  virtual internal::WorkRunner* DispatchRunner(
      const internal::RunSize& size) = 0;

 protected:
  Device(internal::Backend& backend, int ordinal, std::string description,
         const internal::DeviceCapabilities& capabilities);

  void SetMemorySpace(std::unique_ptr<MemorySpace> space);

 private:
  internal::Backend& backend_;
  const int ordinal_;
  const std::string name_;
  const std::string description_;
  const internal::DeviceCapabilities capabilities_;
  std::array<std::unique_ptr<MemorySpace>, internal::kMemoryKinds>
      memory_spaces_;
};

}  // namespace sluice

#endif  // SLUICE_RUNTIME_DEVICE_H_
