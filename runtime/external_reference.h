// A buffer's memory, lent to code that Sluice cannot track.
//
// While the reference exists, the memory stays allocated and is not donated,
// even if the buffer is deleted or the client destroyed. Drop it only when your
// own work on the memory has finished. Its methods are thread-safe.

#ifndef SLUICE_RUNTIME_EXTERNAL_REFERENCE_H_
#define SLUICE_RUNTIME_EXTERNAL_REFERENCE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/buffer.h"
#include "sluice/runtime/buffers/scoped_hold.h"
#include "sluice/runtime/device_event.h"
#include "sluice/runtime/future.h"
#include "sluice/runtime/raw_buffer.h"
#include "sluice/runtime/ref.h"

namespace sluice {

class ExternalReference {
 public:
  ExternalReference(const ExternalReference&) = delete;
  ExternalReference& operator=(const ExternalReference&) = delete;
  ~ExternalReference();

  // Gives the address. The value is there only after one of the waits below.
  const RawBuffer& raw_buffer() const { return *read_.raw_buffer; }

  Future<> GetReadyFuture() const;

  // Makes later work on the caller's own cudaStream_t wait for the value. The
  // thread waits only until the producer has been enqueued.
  absl::Status WaitOnExternalStream(void* stream) const;

 private:
  friend class Buffer;

  ExternalReference(Ref<Buffer> buffer, internal::ScopedHold hold,
                    Buffer::Read read);

  const Ref<Buffer> buffer_;
  const Buffer::Read read_;
  const internal::ScopedHold hold_;
};

}  // namespace sluice

#endif  // SLUICE_RUNTIME_EXTERNAL_REFERENCE_H_
