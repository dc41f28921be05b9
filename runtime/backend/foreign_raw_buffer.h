// Raw buffers over memory that the user provides. Their users' code gets the
// memory back only when the host has seen all uses finish.

#ifndef SLUICE_RUNTIME_BACKEND_FOREIGN_RAW_BUFFER_H_
#define SLUICE_RUNTIME_BACKEND_FOREIGN_RAW_BUFFER_H_

#include <cstddef>
#include <memory>

#include "sluice/runtime/allocator.h"
#include "sluice/runtime/raw_buffer.h"

namespace sluice::internal {

// Like MemorySpace::NewRawBuffer, but it will allocate from `allocator`.
Ref<RawBuffer> NewCustomRawBuffer(MemorySpace& space, size_t size,
                                  Ref<AsyncValue> allocation,
                                  std::shared_ptr<Allocator> allocator);

// Calls a user's allocator. An exception, a null pointer and a misaligned one
// all become errors.
absl::StatusOr<void*> AllocateChecked(Allocator& allocator, size_t size);

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BACKEND_FOREIGN_RAW_BUFFER_H_
