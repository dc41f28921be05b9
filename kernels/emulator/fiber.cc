#include "sluice/kernels/emulator/fiber.h"

#include <sys/mman.h>

#include <cstddef>

namespace sluice::code {

Fibers::~Fibers() { Release(); }

bool Fibers::Reserve(size_t count) {
  if (count <= count_) return true;
  Release();
  const size_t bytes = kGuardBytes + count * stack_bytes_;
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return false;
  memory_ = static_cast<char*>(memory);
  count_ = count;
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  if (mprotect(memory, kGuardBytes, PROT_NONE) == 0) return true;
  Release();
  return false;
}

void Fibers::Release() {
  if (memory_ != nullptr) munmap(memory_, kGuardBytes + count_ * stack_bytes_);
  memory_ = nullptr;
  count_ = 0;
}

}  // namespace sluice::code
