// Stacks that one host thread switches between, without a system call.
//
// A sanitizer would take a switch for a corrupted stack. So this file and its
// users are built without them, and no instrumented frame is ever switched out.

#ifndef SLUICE_KERNELS_EMULATOR_FIBER_H_
#define SLUICE_KERNELS_EMULATOR_FIBER_H_

#include <cstddef>
#include <vector>

namespace sluice::code {

// Where a stack was left.
struct ResumePoint {
  void* words[5];
};

// Abandons the caller's frames, without running their destructors.
[[noreturn]] void Resume(ResumePoint& point);

// Returns when `here` is resumed.
void SwitchTo(ResumePoint& point, ResumePoint& here);

// Calls `body`. Resuming `exit` meanwhile makes this call return.
void CallWithExit(ResumePoint& exit, void (*body)(void*), void* argument);

class Fibers {
 public:
  // `body` must end by resuming something else.
  explicit Fibers(void (*body)()) : body_(body) {}
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  // Makes sure of `count` fibers, while none is running. False if there is no
  // memory for them.
  bool Reserve(size_t count);

  // Resuming it calls `body` afresh on the fiber's stack.
  const ResumePoint& start(size_t fiber) const { return starts_[fiber]; }

 private:
  void Release();

  void (*const body_)();
  char* stacks_ = nullptr;
  std::vector<ResumePoint> starts_;
};

}  // namespace sluice::code

#endif  // SLUICE_KERNELS_EMULATOR_FIBER_H_
