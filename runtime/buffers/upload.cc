#include "sluice/runtime/upload.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/backend/staging_pool.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/buffers/buffer_format.h"

namespace sluice::internal {
namespace {

absl::Status ValidateStrides(const Shape& shape,
                             absl::Span<const int64_t> strides) {
  if (static_cast<int>(strides.size()) != shape.rank()) {
    return InvalidArgument("shape ", shape, " needs ", shape.rank(),
                           " byte strides, but got ", strides.size());
  }
  constexpr int64_t kFarthest = int64_t{1} << 56;
  for (int i = 0; i < shape.rank() && shape.element_count() > 0; ++i) {
    int64_t reach;
    if (__builtin_mul_overflow(strides[i], shape.dimensions()[i] - 1, &reach) ||
        reach > kFarthest || reach < -kFarthest) {
      return InvalidArgument("the byte strides [", absl::StrJoin(strides, ","),
                             "] of ", shape, " reach outside any memory");
    }
  }
  return absl::OkStatus();
}

// One upload that copies. It fills `target`, defines `done`, and tells the
// user.
class CopyingUpload : public RefCounted {
 public:
  CopyingUpload(const void* data, const Shape& shape, HostBufferOptions options,
                Ref<RawBuffer> target, Ref<DeviceEvent> done)
      : data_(data),
        shape_(shape),
        options_(std::move(options)),
        device_(options_.memory_space->device()),
        target_(std::move(target)),
        done_(std::move(done)) {}

  void Start(bool needs_conversion) {
    const bool during_call = options_.mode == HostBufferMode::kValidDuringCall;
    const bool allocated = target_->allocation()->IsResolved();
    const size_t size = target_->size();
    if (!needs_conversion && !options_.memory_space->is_host_addressable() &&
        size > device_.backend().staging().chunk_size() &&
        (allocated || !during_call)) {
      // The device streams it through chunks, and is done with the source by
      // the time the last of them is enqueued.
      Send({const_cast<void*>(data_)}, nullptr);
      if (during_call) done_->Wait().IgnoreError();
      done_->AndThen([self = Ref(this)] { self->ReleaseSource(); });
    } else if (during_call) {
      Convert();
    } else {
      RunCopyStep(device_, size, [self = Ref(this)] { self->Convert(); });
    }
  }

 private:
  absl::Status EncodeInto(void* bytes) const {
    SLUICE_RETURN_IF_ERROR(device_.backend().CheckHostAccess(
        "an upload's copy on the host", {{bytes, shape_.byte_size(), true}}));
    return EncodeBuffer(&device_.backend(), shape_, data_,
                        *options_.byte_strides, *options_.dynamic_sizes, bytes);
  }

  // Writes the buffer's bytes on this thread: in place if it can.
  void Convert() {
    const AsyncValue& allocation = *target_->allocation();
    absl::Status status;
    Ref<Staging> staging;
    if (allocation.IsResolved() &&
        (options_.memory_space->is_host_addressable() ||
         target_->size() == 0)) {
      status = allocation.status();
      if (status.ok()) status = EncodeInto(target_->region().data);
    } else if (auto block =
                   device_.backend().staging().AcquireNow(target_->size());
               block.ok()) {
      staging = *std::move(block);
      status = EncodeInto(staging->region().data);
    } else {
      status = block.status();
    }
    const ContinuationScope scope;
    ReleaseSource();
    if (status.ok() && staging) {
      const Region from = staging->region();
      Send(from, std::move(staging));
    } else {
      done_->SetDefinedStatus(status);
    }
  }

  void Send(const Region& from, Ref<Staging> staging) {
    WhenReady(device_.backend(), target_->allocation(), done_,
              [self = Ref(this), from, staging = std::move(staging)]() mutable {
                const RawBuffer& target = *self->target_;
                self->device_.Start({"an upload",
                                     {{from, target.region(), target.size()}},
                                     nullptr,
                                     self->done_});
                if (staging) ReleaseAfter(std::move(staging), *self->done_);
              });
  }

  void ReleaseSource() {
    if (options_.on_done) RunUserCode(std::move(options_.on_done));
  }

  const void* const data_;
  const Shape shape_;
  HostBufferOptions options_;
  Device& device_;
  const Ref<RawBuffer> target_;
  const Ref<DeviceEvent> done_;
};

}  // namespace

absl::StatusOr<Ref<Buffer>> Upload(const void* data, const Shape& shape,
                                   HostBufferOptions options) {
  SLUICE_RETURN_IF_ERROR(shape.Validate());
  if (data == nullptr && shape.element_count() > 0) {
    return InvalidArgument("the host data for ", shape, " is null");
  }
  if (!options.byte_strides) options.byte_strides = shape.HostByteStrides();
  SLUICE_RETURN_IF_ERROR(ValidateStrides(shape, *options.byte_strides));
  if (options.dynamic_sizes) {
    SLUICE_RETURN_IF_ERROR(
        ResolveDynamicShape(shape, *options.dynamic_sizes).status());
  } else {
    options.dynamic_sizes.emplace(shape.dimensions().begin(),
                                  shape.dimensions().end());
  }

  MemorySpace& space = *options.memory_space;
  const bool as_is = IsBufferFormat(shape, *options.byte_strides);
  const bool is_mutable = options.mode == HostBufferMode::kMutableZeroCopy;
  Ref<DeviceEvent> done = space.device().NewEvent({"an upload"});
  Ref<RawBuffer> target;
  if ((is_mutable || options.mode == HostBufferMode::kImmutableZeroCopy) &&
      as_is && space.access() == MemorySpace::Access::kOrdinaryHost &&
      reinterpret_cast<uintptr_t>(data) % RawBuffer::kMinimumAlignment == 0) {
    SLUICE_ASSIGN_OR_RETURN(
        target, RawBuffer::ImportForeignMemory(space, const_cast<void*>(data),
                                               shape.byte_size(), is_mutable,
                                               std::move(options.on_done)));
    done->SetDefinedStatus(absl::OkStatus());
  } else {
    SLUICE_ASSIGN_OR_RETURN(target,
                            RawBuffer::Allocate(space, shape.byte_size()));
    MakeRef<CopyingUpload>(data, shape, std::move(options), target, done)
        ->Start(!as_is);
  }
  return MakeRef<Buffer>(shape, std::move(target), std::move(done));
}

}  // namespace sluice::internal
