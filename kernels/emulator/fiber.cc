#include "sluice/kernels/emulator/fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstddef>

namespace sluice::code {
namespace {

// CUDA allows a thread 512 KiB, and only the pages that are touched take
// memory. The odd part spreads the stacks' tops over the cache's sets.
constexpr size_t kStackBytes = (576 << 10) + 320;

struct Birth {
  void (*body)();
  ResumePoint* start;
  ResumePoint creator;
  ucontext_t context;
};

// makecontext passes on no pointer.
constinit thread_local Birth* birth = nullptr;

// This frame is never left, so `start` can be resumed any number of times.
void FiberMain() {
  void (*const volatile body)() = birth->body;
  if (__builtin_setjmp(birth->start->words) == 0) Resume(birth->creator);
  body();
}

[[gnu::noinline]] void StartFiber(void (*body)(), char* stack,
                                  ResumePoint& start) {
  Birth details = {.body = body, .start = &start};
  getcontext(&details.context);
  details.context.uc_stack = {.ss_sp = stack, .ss_size = kStackBytes};
  makecontext(&details.context, FiberMain, 0);
  birth = &details;
  CallWithExit(
      details.creator, [](void*) { setcontext(&birth->context); }, nullptr);
  birth = nullptr;
}

}  // namespace

// The built-in pair saves no signal mask, and no library intercepts it. Its two
// halves may not be in one function.
[[gnu::noinline]] void Resume(ResumePoint& point) {
  __builtin_longjmp(point.words, 1);
}

[[gnu::noinline]] void SwitchTo(ResumePoint& point, ResumePoint& here) {
  if (__builtin_setjmp(here.words) == 0) Resume(point);
}

[[gnu::noinline]] void CallWithExit(ResumePoint& exit, void (*body)(void*),
                                    void* argument) {
  if (__builtin_setjmp(exit.words) == 0) body(argument);
}

Fibers::~Fibers() { Release(); }

bool Fibers::Reserve(size_t count) {
  if (count <= starts_.size()) return true;
  Release();
  void* memory =
      mmap(nullptr, count * kStackBytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return false;
  madvise(memory, count * kStackBytes, MADV_NOHUGEPAGE);
  stacks_ = static_cast<char*>(memory);
  starts_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    StartFiber(body_, stacks_ + i * kStackBytes, starts_[i]);
  }
  return true;
}

void Fibers::Release() {
  if (stacks_ != nullptr) munmap(stacks_, starts_.size() * kStackBytes);
  stacks_ = nullptr;
  starts_.clear();
}

}  // namespace sluice::code
