// Ctrl-C during calls into the runtime. Everything here is called with the GIL.

#ifndef SLUICE_PYTHON_BINDINGS_INTERRUPTS_H_
#define SLUICE_PYTHON_BINDINGS_INTERRUPTS_H_

#include "sluice/python/bindings/gil.h"
#include "sluice/thunks/executor/interruption.h"

namespace sluice::python {

// Calls `function` without the GIL. A signal handler that raises ends its waits
// for runs, and the exception is raised from here.
template <typename Function>
auto Interruptibly(Function function) {
  auto outcome = [&] {
    ReleaseGil released;
    const auto interrupted = [&] { return released.Interrupted(); };
    const internal::InterruptionScope scope(interrupted);
    return function();
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return outcome;
}

// Python answers a signal as soon as a call returns, before the result has been
// assigned. In `(x,) = step(Donate(x))`, that would lose both the old state and
// the new. So a call that has taken a donation puts off a pending Ctrl-C: for a
// few milliseconds, or until the next such call begins.
void PostponeCtrlC();
void RaisePostponedCtrlC();

}  // namespace sluice::python

#endif  // SLUICE_PYTHON_BINDINGS_INTERRUPTS_H_
