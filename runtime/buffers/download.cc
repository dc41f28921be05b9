// Buffer's methods that bring its value, or its dynamic shape, to the host.

#include <cstddef>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/runtime/backend/staging_pool.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/buffer.h"
#include "sluice/runtime/buffers/buffer_format.h"

namespace sluice {
namespace internal {
namespace {

constexpr const char* kDownload = "a download";

// Reads part of a buffer once it is ready, and resolves `result`.
//
// With a `destination`, the bytes go straight there. Without, `consume(bytes)`
// sees them wherever they are cheapest to get, and returns the outcome.
template <typename Consume>
class Download : public RefCounted {
 public:
  Download(Device& device, size_t offset, size_t size, void* destination,
           Consume consume, Ref<AsyncValue> result)
      : device_(device),
        offset_(offset),
        size_(size),
        destination_(destination),
        consume_(std::move(consume)),
        result_(std::move(result)),
        read_(device.NewEvent({kDownload})) {}

  void Start(Buffer& buffer) {
    absl::StatusOr<Buffer::Read> read = buffer.BeginRead(read_);
    if (!read.ok()) {
      result_->Resolve(read.status());
      return;
    }
    WaitGraph::AddEdge(*result_, *read_);
    ExpectFreeDuring(buffer.memory_space(), AllDefined(read->definition_events),
                     read_);
    read_->OnComplete([self = Ref(this)](const absl::Status& status) {
      self->Finish(status);
    });
    WhenReady(
        device_.backend(), AllComplete(read->definition_events), read_,
        [self = Ref(this), source = std::move(read->raw_buffer)]() mutable {
          self->Read(std::move(source));
        });
  }

 private:
  void Read(Ref<RawBuffer> source) {
    Backend& backend = device_.backend();
    const Region from = source->region().At(offset_);
    // `read_` keeps the memory. A reference would keep it a moment longer.
    source = nullptr;
    if (device_.memory_space(from.kind).is_host_addressable() || size_ == 0) {
      RunCopyStep(device_, size_,
                  [self = Ref(this), from, keep = Ref(&backend)] {
                    self->read_->SetDefinedStatus(self->ConsumeAt(from.data));
                  });
      return;
    }
    Region to = {destination_};
    if (destination_ == nullptr) {
      absl::StatusOr<Ref<Staging>> staging =
          backend.staging().AcquireNow(size_);
      if (!staging.ok()) {
        read_->SetDefinedStatus(staging.status());
        return;
      }
      staging_ = *std::move(staging);
      staging_->MarkReturning();
      to = staging_->region();
    }
    device_.Start({kDownload, {{from, to, size_}}, nullptr, read_});
  }

  void Finish(const absl::Status& status) {
    if (!status.ok() || !staging_) {
      staging_ = nullptr;
      result_->Resolve(status);
      return;
    }
    RunCopyStep(device_, size_, [self = Ref(this)] {
      absl::Status status = self->ConsumeAt(self->staging_->region().data);
      self->staging_ = nullptr;
      self->result_->Resolve(std::move(status));
    });
  }

  absl::Status ConsumeAt(const void* bytes) {
    Backend& backend = device_.backend();
    SLUICE_RETURN_IF_ERROR(backend.CheckHostAccess(
        "a download's copy on the host", {{bytes, size_, false}}));
    return consume_(backend, static_cast<const char*>(bytes));
  }

  Device& device_;
  const size_t offset_;
  const size_t size_;
  void* const destination_;
  Consume consume_;
  const Ref<AsyncValue> result_;
  const Ref<DeviceEvent> read_;  // The buffer's usage event.
  Ref<Staging> staging_;
};

template <typename Consume>
void StartDownload(Buffer& buffer, size_t offset, void* destination,
                   Ref<AsyncValue> result, Consume consume) {
  MakeRef<Download<Consume>>(buffer.device(), offset,
                             buffer.shape().byte_size() - offset, destination,
                             std::move(consume), std::move(result))
      ->Start(buffer);
}

absl::StatusOr<Shape> RealShape(const Shape& shape, const char* bytes) {
  if (!shape.is_dynamic()) return shape;
  return DecodeDynamicShape(shape, bytes + DynamicSizesOffset(shape));
}

absl::Status CheckCompatible(const Shape& shape, const Shape& literal) {
  if (shape.element_type() == literal.element_type() &&
      shape.dimensions() == literal.dimensions()) {
    return absl::OkStatus();
  }
  return InvalidArgument("cannot copy a buffer of ", shape,
                         " into a literal of ", literal);
}

void DownloadInto(Buffer& buffer, Literal& literal, Ref<AsyncValue> result) {
  const Shape& shape = buffer.shape();
  void* host = literal.mutable_bytes().data();
  const bool as_is = !shape.is_dynamic() &&
                     IsBufferFormat(shape, literal.shape().HostByteStrides());
  StartDownload(buffer, 0, as_is ? host : nullptr, std::move(result),
                [shape, host_shape = literal.shape(), host](
                    Backend& backend, const char* bytes) -> absl::Status {
                  SLUICE_ASSIGN_OR_RETURN(const Shape real,
                                          RealShape(shape, bytes));
                  SLUICE_RETURN_IF_ERROR(CheckCompatible(real, host_shape));
                  return DecodeBuffer(&backend, shape, bytes, host_shape, host);
                });
}

}  // namespace
}  // namespace internal

using internal::AsyncResult;
using internal::Backend;
using internal::MakeDefaultCpuBufferShape;
using internal::MakeRef;
using internal::ValueOrigin;

Future<> Buffer::CopyToLiteralAsync(Literal& literal) {
  if (!shape_.is_dynamic()) {
    absl::Status status = internal::CheckCompatible(shape_, literal.shape());
    if (!status.ok()) return Future<>(std::move(status));
  }
  auto result = MakeRef<internal::AsyncValue>(ValueOrigin{internal::kDownload});
  internal::DownloadInto(*this, literal, result);
  return Future<>(std::move(result));
}

Future<Literal> Buffer::ToLiteral() {
  auto result = MakeRef<AsyncResult<Literal>>(ValueOrigin{internal::kDownload});
  if (shape_.is_dynamic()) {
    internal::StartDownload(
        *this, 0, nullptr, result,
        [shape = shape_, result](Backend& backend,
                                 const char* bytes) -> absl::Status {
          SLUICE_ASSIGN_OR_RETURN(const Shape real,
                                  internal::RealShape(shape, bytes));
          SLUICE_ASSIGN_OR_RETURN(
              result->value,
              Literal::Uninitialized(MakeDefaultCpuBufferShape(real)));
          return DecodeBuffer(&backend, shape, bytes, result->value->shape(),
                              result->value->mutable_bytes().data());
        });
  } else if (auto literal =
                 Literal::Uninitialized(MakeDefaultCpuBufferShape(shape_));
             literal.ok()) {
    result->value = *std::move(literal);
    internal::DownloadInto(*this, *result->value, result);
  } else {
    result->Resolve(literal.status());
  }
  return Future<Literal>(std::move(result));
}

Future<Shape> Buffer::ReadDynamicShape() {
  auto result = MakeRef<AsyncResult<Shape>>(ValueOrigin{internal::kDownload});
  const size_t offset = shape_.is_dynamic()
                            ? internal::DynamicSizesOffset(shape_)
                            : shape_.byte_size();
  internal::StartDownload(
      *this, offset, nullptr, result,
      [shape = shape_, result](Backend&, const char* sizes) -> absl::Status {
        result->value = shape;
        if (shape.is_dynamic()) {
          SLUICE_ASSIGN_OR_RETURN(result->value,
                                  internal::DecodeDynamicShape(shape, sizes));
        }
        return absl::OkStatus();
      });
  return Future<Shape>(std::move(result));
}

}  // namespace sluice
