// An array in a memory space, whose value may still be on its way.
//
// A buffer's value never changes. Operations on it return at once and are
// ordered behind whatever produces it; if that fails, they fail with the same
// error. Deleting or donating a buffer is safe while work on it is pending, and
// afterwards every operation gives INVALID_ARGUMENT, saying which it was.
//
// All methods are thread-safe, and none waits for the device. A buffer may
// outlive its client.

#ifndef SLUICE_RUNTIME_BUFFER_H_
#define SLUICE_RUNTIME_BUFFER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/buffers/monitor.h"
#include "sluice/runtime/buffers/scoped_hold.h"
#include "sluice/runtime/device.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/literal.h"
#include "sluice/runtime/memory_space.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/ref.h"
#include "sluice/runtime/shape.h"

namespace sluice {

class ExternalReference;

class Buffer final : public internal::RefCounted {
 public:
  // Gives a shape to raw memory that holds its value once the events complete.
  static absl::StatusOr<Ref<Buffer>> FromRawBuffer(
      const Shape& shape, Ref<RawBuffer> raw_buffer,
      absl::Span<const Ref<DeviceEvent>> definition_events = {});

  const Shape& shape() const { return shape_; }
  MemorySpace& memory_space() const { return space_; }
  Device& device() const { return space_.device(); }

  // For instance "buffer f32[2,3] in the device memory of cpu:0".
  std::string ToString() const;

  // Whether the buffer has been deleted or donated.
  bool IsDeleted() const { return life_.load() != Life::kAlive; }

  // Frees the memory once pending work has finished with it, as dropping the
  // last reference does. Idempotent.
  void Delete();

  // Ready when the value is, or with the first error of its producers.
  Future<> GetReadyFuture();

  // The value, row-major. A dynamic buffer gives its real dimensions.
  Future<Literal> ToLiteral();

  // Copies the value into `literal`, which has the same type and dimensions and
  // any layout. Leave the literal alone until the future is ready.
  Future<> CopyToLiteralAsync(Literal& literal);

  // The static shape with the real dimensions.
  Future<Shape> ReadDynamicShape();

  // A copy in any memory space of the same client.
  absl::StatusOr<Ref<Buffer>> CopyTo(MemorySpace& destination);

  // Kills this buffer, and returns one over the same memory that is ready only
  // once `dependency` is too, and that takes on its error.
  absl::StatusOr<Ref<Buffer>> DonateWithControlDependency(
      const Future<>& dependency);

  // Lends the memory to other code for as long as the reference exists.
  absl::StatusOr<std::unique_ptr<ExternalReference>> AcquireExternalReference();

  // Calls `function`, which may start work that reads the memory after the
  // definition events, and returns the event at which that work ends (or null).
  // From the call until that event, the memory is neither freed nor
  // overwritten. `caller` names the operation in errors.
  using RawBufferFunction = absl::FunctionRef<absl::StatusOr<Ref<DeviceEvent>>(
      const Ref<RawBuffer>& raw_buffer,
      absl::Span<const Ref<DeviceEvent>> definition_events)>;
  absl::Status AcquireScopedRawBuffer(std::string_view caller,
                                      RawBufferFunction function);

  // Internal. scoped_hold.h explains the protocol.

  Buffer(const Shape& shape,
         std::unique_ptr<internal::AbstractTrackedDeviceBuffer> tracked);
  Buffer(const Shape& shape, Ref<RawBuffer> raw_buffer,
         Ref<DeviceEvent> definition_event);

  internal::ScopedHold GetBufferWithHold(internal::ScopedHold::Type type);

  // Like Delete, but hands over the memory and its events. Null if dead.
  std::unique_ptr<internal::AbstractTrackedDeviceBuffer> Release();

  // What a read needs, once `usage_event` stands for it.
  struct Read {
    Ref<RawBuffer> raw_buffer;
    internal::EventList definition_events;
  };
  absl::StatusOr<Read> BeginRead(Ref<DeviceEvent> usage_event);

 private:
  friend class internal::ScopedHold;
  enum class Life : uint8_t { kAlive, kDeleted, kDonated };

  ~Buffer() override { Delete(); }

  MemorySpace& space_;
  const Ref<internal::Backend> backend_;
  const Shape shape_;

  internal::Monitor monitor_;  // Notified when the holds change.
  std::unique_ptr<internal::AbstractTrackedDeviceBuffer> tracked_;
  int usage_holds_ = 0;
  int external_holds_ = 0;
  bool donating_ = false;
  std::atomic<Life> life_{Life::kAlive};  // Written under the monitor.
};

}  // namespace sluice

#endif  // SLUICE_RUNTIME_BUFFER_H_
