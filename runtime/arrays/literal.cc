#include "sluice/runtime/literal.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/heap.h"

namespace sluice {

Literal::Storage::~Storage() { internal::HeapFree(data, size); }

absl::StatusOr<Literal> Literal::Uninitialized(const Shape& shape) {
  SLUICE_RETURN_IF_ERROR(shape.Validate());
  if (shape.is_dynamic()) {
    return internal::InvalidArgument("a literal cannot have the dynamic shape ",
                                     shape);
  }
  Literal literal;
  literal.shape_ = shape;
  if (const size_t size = shape.host_byte_size(); size > 0) {
    void* data = internal::HeapAllocate(size);
    if (data == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("out of host memory: a literal of ", shape, " needs ",
                       size, " bytes"));
    }
    literal.storage_ =
        internal::MakeRef<Storage>(static_cast<std::byte*>(data), size);
  }
  return literal;
}

absl::StatusOr<Literal> Literal::Create(const Shape& shape) {
  absl::StatusOr<Literal> literal = Uninitialized(shape);
  if (literal.ok()) std::ranges::fill(literal->mutable_bytes(), std::byte{0});
  return literal;
}

absl::StatusOr<Literal> Literal::FromBytes(const Shape& shape, const void* data,
                                           size_t size) {
  SLUICE_RETURN_IF_ERROR(shape.Validate());
  if (size != shape.host_byte_size() || (data == nullptr && size > 0)) {
    return internal::InvalidArgument("a literal of ", shape, " needs ",
                                     shape.host_byte_size(), " bytes, not ",
                                     data == nullptr ? 0 : size);
  }
  absl::StatusOr<Literal> literal = Uninitialized(shape);
  if (literal.ok() && size > 0) {
    std::memcpy(literal->mutable_bytes().data(), data, size);
  }
  return literal;
}

absl::Span<const std::byte> Literal::bytes() const {
  if (!storage_) return {};
  return {storage_->data, shape_.host_byte_size()};
}

absl::Span<std::byte> Literal::mutable_bytes() {
  if (!storage_) return {};
  const size_t size = shape_.host_byte_size();
  if (!storage_->IsUnique()) {
    void* copy = internal::HeapAllocate(size);
    if (copy == nullptr) throw std::bad_alloc();
    std::memcpy(copy, storage_->data, size);
    storage_ = internal::MakeRef<Storage>(static_cast<std::byte*>(copy), size);
  }
  return {storage_->data, size};
}

bool Literal::operator==(const Literal& other) const {
  return shape_ == other.shape_ && std::ranges::equal(bytes(), other.bytes());
}

absl::Status Literal::ExpectType(ElementType type) const {
  if (type == shape_.element_type()) return absl::OkStatus();
  return internal::InvalidArgument("cannot read a literal of ", shape_, " as ",
                                   ElementTypeName(type));
}

}  // namespace sluice
