// How the runtime's threads and Python's share the GIL.
//
// Three rules keep the two from deadlocking:
//
//   - Whatever may wait for the runtime does so without the GIL (ReleaseGil).
//   - A runtime thread asks for the GIL only to call a user's function, where
//     the runtime expects it to block (EnterPython).
//   - The runtime drops what it holds on any thread, and under its own locks.
//     So dropping a Python object only queues the work (DeferToPython).
//
// A finalising interpreter ends any other thread that asks for the GIL, by
// unwinding its stack, which C++ frames do not survive. So once the exit has
// begun no runtime thread enters Python, and one that is already there sleeps
// for ever instead of unwinding.

#ifndef SLUICE_PYTHON_BINDINGS_GIL_H_
#define SLUICE_PYTHON_BINDINGS_GIL_H_

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>

#include "absl/time/time.h"
#include "sluice/runtime/async/task.h"

namespace sluice::python {

namespace nb = nanobind;

// Runs `task` with the GIL, soon, unless the interpreter exits first. Any
// thread may call it, and it never blocks.
void DeferToPython(internal::TaskPtr task);

// What this thread defers meanwhile has run when the scope ends, which it does
// with the GIL. Without one, a thread kept for the purpose has to wake up.
class DeferralScope {
 public:
  DeferralScope();
  DeferralScope(const DeferralScope&) = delete;
  DeferralScope& operator=(const DeferralScope&) = delete;
  ~DeferralScope();
};

// A reference that any thread may copy or drop.
using SharedObject = std::shared_ptr<PyObject>;
SharedObject Share(nb::handle object);

class ReleaseGil {
 public:
  ReleaseGil() : state_(PyEval_SaveThread()) {}
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;
  ~ReleaseGil();

  // Runs Python's signal handlers, and says whether one has raised. Its
  // exception is left set when the GIL is back.
  bool Interrupted();

 private:
  const DeferralScope deferrals_;
  PyThreadState* state_;
  PyObject* interruption_ = nullptr;
};

template <typename Function>
auto WithoutGil(Function&& function) {
  const ReleaseGil released;
  return function();
}

// Holds the GIL, on any thread. False once the interpreter is exiting.
class EnterPython {
 public:
  EnterPython();
  EnterPython(const EnterPython&) = delete;
  EnterPython& operator=(const EnterPython&) = delete;
  ~EnterPython();

  explicit operator bool() const { return entered_; }

 private:
  bool entered_ = false;
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

// Turns EnterPython away from now on. Called without the GIL, it gives the
// threads that have entered up to `patience` to leave.
void ClosePython(absl::Duration patience);

// Calls Python code that may itself release the GIL. Throws what it raises.
nb::object CallPython(nb::handle function, const nb::tuple& arguments = {},
                      nb::handle keywords = {});

// The same, on a thread of a client that lasts until the exit. Python would
// make the thread's state anew for each call, so this keeps it.
nb::object CallOnWorker(nb::handle function, const nb::tuple& arguments);

}  // namespace sluice::python

#endif  // SLUICE_PYTHON_BINDINGS_GIL_H_
