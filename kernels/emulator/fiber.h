// Stacks that one host thread switches between, without a system call.
//
// These are Boost.Context's bare contexts. Its class `fiber` would unwind a
// stack that is given up, and kernels are compiled without exceptions.
//
// A sanitizer would take a switch for a corrupted stack. So this file and its
// users are built without them, and no instrumented frame is ever switched out.

#ifndef SLUICE_KERNELS_EMULATOR_FIBER_H_
#define SLUICE_KERNELS_EMULATOR_FIBER_H_

#include <cstddef>

#include "boost/context/detail/fcontext.hpp"

namespace sluice::code {

namespace fcontext = boost::context::detail;

// Where a stack was left. It can be resumed once.
using ResumePoint = fcontext::fcontext_t;

// Only the stack that is switched to learns where the other one was left.
inline void NoteResumePoint(fcontext::transfer_t from) {
  if (from.data != nullptr) *static_cast<ResumePoint*>(from.data) = from.fctx;
}

// Abandons the caller's frames, without running their destructors.
[[noreturn]] inline void Resume(ResumePoint point) {
  fcontext::jump_fcontext(point, nullptr);
  __builtin_unreachable();
}

// Returns when `here` is resumed, which is at once if `point` is `here`.
inline void SwitchTo(ResumePoint& point, ResumePoint& here) {
  if (&point != &here) NoteResumePoint(fcontext::jump_fcontext(point, &here));
}

// Stacks of one size. Only the pages that are touched take memory.
class Fibers {
 public:
  explicit Fibers(size_t stack_bytes) : stack_bytes_(stack_bytes) {}
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  // Makes sure of `count` fibers, while none is running. False if there is no
  // memory for them.
  bool Reserve(size_t count);

  // Resuming the result calls `Body` afresh on the fiber's stack. `Body` must
  // end by resuming something else.
  template <void (*Body)()>
  ResumePoint Start(size_t fiber) const {
    return fcontext::make_fcontext(
        memory_ + kGuardBytes + (fiber + 1) * stack_bytes_, stack_bytes_,
        [](fcontext::transfer_t from) {
          NoteResumePoint(from);
          Body();
        });
  }

 private:
  // Touching the memory below the first stack faults.
  static constexpr size_t kGuardBytes = 64 << 10;

  void Release();

  const size_t stack_bytes_;
  char* memory_ = nullptr;
  size_t count_ = 0;
};

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_FIBER_H_
