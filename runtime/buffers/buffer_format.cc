#include "sluice/runtime/buffers/buffer_format.h"

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "sluice/runtime/backend/transfer_steps.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/literal.h"
#include "sluice/runtime/transpose/strided_copy.h"
#include "sluice/runtime/transpose/sub_byte.h"

namespace sluice::internal {
namespace {

bool IsSubByte(const Shape& shape) {
  return BitWidth(shape.element_type()) % 8 != 0;
}

bool IsDense(const Shape& shape, absl::Span<const int64_t> strides) {
  if (shape.element_count() == 0) return true;
  const Dimensions dense = shape.HostByteStrides();
  for (int i = 0; i < shape.rank(); ++i) {
    if (shape.dimensions()[i] > 1 && strides[i] != dense[i]) return false;
  }
  return true;
}

// Copies a strided array to one that is dense in `shape`.
void Gather(Backend* backend, const void* from,
            absl::Span<const int64_t> strides, const Shape& shape, void* to) {
  if (IsDense(shape, strides)) {
    CopyBytes(backend, to, from, shape.host_byte_size());
    return;
  }
  ThreadPool* pool = backend ? &backend->device_workers() : nullptr;
  const Dimensions dense = shape.HostByteStrides();
  CopyStrided(
      {HostByteWidth(shape.element_type()), shape.dimensions(), strides, dense},
      from, to, pool ? pool->max_threads() : 1,
      [pool](int64_t count, absl::FunctionRef<void(int64_t)> body) {
        pool->ParallelFor(count, body);
      });
}

}  // namespace

bool IsBufferFormat(const Shape& shape, absl::Span<const int64_t> strides) {
  return !IsSubByte(shape) && !shape.is_dynamic() && IsDense(shape, strides);
}

size_t DynamicSizesOffset(const Shape& shape) {
  return shape.byte_size() - shape.rank() * sizeof(int32_t);
}

absl::Status EncodeBuffer(Backend* backend, const Shape& shape,
                          const void* host, absl::Span<const int64_t> strides,
                          absl::Span<const int64_t> sizes, void* bytes) {
  if (IsSubByte(shape)) {
    Literal unpacked;
    if (!IsDense(shape, strides)) {
      SLUICE_ASSIGN_OR_RETURN(
          unpacked, Literal::Uninitialized(MakeDefaultCpuBufferShape(shape)));
      Gather(backend, host, strides, shape, unpacked.mutable_bytes().data());
      host = unpacked.bytes().data();
    }
    PackSubByte(BitWidth(shape.element_type()), host, shape.element_count(),
                bytes);
  } else {
    Gather(backend, host, strides, shape, bytes);
  }
  if (shape.is_dynamic()) {
    char* stored = static_cast<char*>(bytes) + DynamicSizesOffset(shape);
    for (const int64_t size : sizes) {
      const auto narrow = static_cast<int32_t>(size);
      std::memcpy(stored, &narrow, sizeof(narrow));
      stored += sizeof(narrow);
    }
  }
  return absl::OkStatus();
}

absl::Status DecodeBuffer(Backend* backend, const Shape& shape,
                          const void* bytes, const Shape& host_shape,
                          void* host) {
  Literal unpacked;
  if (IsSubByte(shape)) {
    SLUICE_ASSIGN_OR_RETURN(
        unpacked, Literal::Uninitialized(MakeDefaultCpuBufferShape(shape)));
    const ElementType type = shape.element_type();
    UnpackSubByte(BitWidth(type),
                  type == ElementType::kS2 || type == ElementType::kS4, bytes,
                  shape.element_count(), unpacked.mutable_bytes().data());
    bytes = unpacked.bytes().data();
  }
  Gather(backend, bytes, shape.HostByteStrides(), host_shape, host);
  return absl::OkStatus();
}

absl::StatusOr<Shape> ResolveDynamicShape(const Shape& shape,
                                          absl::Span<const int64_t> sizes) {
  bool fits = static_cast<int>(sizes.size()) == shape.rank();
  for (int i = 0; fits && i < shape.rank(); ++i) {
    const int64_t bound = shape.dimensions()[i];
    fits = shape.is_dynamic_dimension(i) ? sizes[i] >= 0 && sizes[i] <= bound
                                         : sizes[i] == bound;
  }
  if (!fits) {
    return InvalidArgument("the dynamic sizes [", absl::StrJoin(sizes, ","),
                           "] do not fit the bounds of ", shape);
  }
  return Shape(shape.element_type(), sizes).WithLayout(shape.layout());
}

absl::StatusOr<Shape> DecodeDynamicShape(const Shape& shape,
                                         const void* stored_sizes) {
  Dimensions sizes;
  for (int i = 0; i < shape.rank(); ++i) {
    int32_t size;
    std::memcpy(&size,
                static_cast<const char*>(stored_sizes) + i * sizeof(size),
                sizeof(size));
    sizes.push_back(size);
  }
  return ResolveDynamicShape(shape, sizes);
}

}  // namespace sluice::internal
