// Converts between host arrays and the bytes of a buffer, which are dense in
// the shape's layout, packed if sub-byte, and followed by any dynamic sizes.
// Given a backend, large conversions use its threads.

#ifndef SLUICE_RUNTIME_BUFFERS_BUFFER_FORMAT_H_
#define SLUICE_RUNTIME_BUFFERS_BUFFER_FORMAT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/shape.h"

namespace sluice::internal {

// The same type and dimensions, static and row-major.
inline Shape MakeDefaultCpuBufferShape(const Shape& shape) {
  return {shape.element_type(), shape.dimensions()};
}

// Whether a host array with these byte strides is already the buffer's bytes.
bool IsBufferFormat(const Shape& shape, absl::Span<const int64_t> strides);

// The host array has the shape's bounds. `sizes` are the real dimensions of a
// dynamic shape.
absl::Status EncodeBuffer(Backend* backend, const Shape& shape,
                          const void* host, absl::Span<const int64_t> strides,
                          absl::Span<const int64_t> sizes, void* bytes);

// `host` is dense in `host_shape`, whose dimensions are the real ones.
absl::Status DecodeBuffer(Backend* backend, const Shape& shape,
                          const void* bytes, const Shape& host_shape,
                          void* host);

// Where a dynamic shape's sizes start.
size_t DynamicSizesOffset(const Shape& shape);

// The static shape that the real dimensions give, in the same layout.
// INVALID_ARGUMENT if they do not respect the bounds.
absl::StatusOr<Shape> ResolveDynamicShape(const Shape& shape,
                                          absl::Span<const int64_t> sizes);
absl::StatusOr<Shape> DecodeDynamicShape(const Shape& shape,
                                         const void* stored_sizes);

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BUFFERS_BUFFER_FORMAT_H_
