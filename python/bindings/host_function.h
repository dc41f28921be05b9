// Python functions as the runtime's host functions and callbacks.

#ifndef SLUICE_PYTHON_BINDINGS_HOST_FUNCTION_H_
#define SLUICE_PYTHON_BINDINGS_HOST_FUNCTION_H_

#include <vector>

#include "sluice/python/bindings/objects.h"

namespace sluice::python {

// Calls `functions[name]` of the client, to which it refers weakly.
HostFunction MakeHostFunction(nb::handle client, nb::handle name);

// Refers to `function` weakly. Each program that is loaded while it exists
// keeps it, for as long as the program or one of its runs does.
HostExecutableFactory MakeWeakHostExecutable(nb::handle function);

// Each takes None, or a mapping from channels to functions.
std::vector<SendCallback> MakeSendCallbacks(nb::handle mapping);
std::vector<RecvCallback> MakeRecvCallbacks(nb::handle mapping);

// It keeps the function, out of the garbage collector's sight.
HostFunction MakeOwnedHostFunction(nb::handle function);

}  // namespace sluice::python

#endif  // SLUICE_PYTHON_BINDINGS_HOST_FUNCTION_H_
