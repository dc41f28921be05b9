#include "sluice/runtime/backend/foreign_raw_buffer.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/base/size_class.h"

namespace sluice {
namespace internal {
namespace {

class ForeignRawBuffer final : public RawBuffer {
 public:
  ForeignRawBuffer(MemorySpace& space, void* data, size_t size, bool is_mutable,
                   absl::AnyInvocable<void() &&> deleter)
      : RawBuffer(space, size, ResolvedValue(), data, is_mutable),
        deleter_(std::move(deleter)) {}

  ~ForeignRawBuffer() override {
    if (deleter_) RunUserCode(std::move(deleter_));
  }

 private:
  absl::StatusOr<void*> AllocateMemory(Stream&) override { return address(); }

  absl::AnyInvocable<void() &&> deleter_;
};

class CustomRawBuffer final : public RawBuffer {
 public:
  CustomRawBuffer(MemorySpace& space, size_t size, Ref<AsyncValue> allocation,
                  std::shared_ptr<Allocator> allocator)
      : RawBuffer(space, size, std::move(allocation)),
        allocator_(std::move(allocator)) {}

  ~CustomRawBuffer() override {
    if (address() != nullptr) memory_space().Unreserve(size());
    RunUserCode(
        [allocator = std::move(allocator_), data = address(), size = size()] {
          if (data != nullptr) allocator->Deallocate(data, size);
        });
  }

 private:
  absl::StatusOr<void*> AllocateMemory(Stream&) override {
    return AllocateChecked(*allocator_, size());
  }

  std::shared_ptr<Allocator> allocator_;
};

}  // namespace

Ref<RawBuffer> NewCustomRawBuffer(MemorySpace& space, size_t size,
                                  Ref<AsyncValue> allocation,
                                  std::shared_ptr<Allocator> allocator) {
  return MakeRef<CustomRawBuffer>(space, size, std::move(allocation),
                                  std::move(allocator));
}

absl::StatusOr<void*> AllocateChecked(Allocator& allocator, size_t size) {
  void* data = nullptr;
  SLUICE_RETURN_IF_ERROR(CatchExceptions("the allocator", [&] {
    SLUICE_ASSIGN_OR_RETURN(data, allocator.Allocate(size));
    if (data == nullptr) {
      return absl::ResourceExhaustedError("the allocator returned null");
    }
    if (reinterpret_cast<uintptr_t>(data) % kCacheLine != 0) {
      allocator.Deallocate(data, size);
      return InvalidArgument(
          "the allocator's memory is not aligned to 64 bytes");
    }
    return absl::OkStatus();
  }));
  return data;
}

}  // namespace internal

absl::StatusOr<Ref<RawBuffer>> RawBuffer::ImportForeignMemory(
    MemorySpace& space, void* data, size_t size, bool is_mutable,
    absl::AnyInvocable<void() &&> deleter) {
  if (space.device().backend().inherited()) {
    return internal::InheritedHandleError();
  }
  const auto address = reinterpret_cast<uintptr_t>(data);
  if (address % kMinimumAlignment != 0 || (data == nullptr && size > 0)) {
    return internal::InvalidArgument(
        "cannot import ", size, " bytes at 0x", absl::Hex(address),
        ": foreign memory must exist and be aligned to ", kMinimumAlignment,
        " bytes");
  }
  return internal::MakeRef<internal::ForeignRawBuffer>(
      space, data, size, is_mutable, std::move(deleter));
}

}  // namespace sluice
