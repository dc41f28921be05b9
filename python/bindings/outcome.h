// Brings the runtime's outcomes to Python: waits, and errors as exceptions.
// Everything here is called with the GIL.

#ifndef SLUICE_PYTHON_BINDINGS_OUTCOME_H_
#define SLUICE_PYTHON_BINDINGS_OUTCOME_H_

#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/python/bindings/gil.h"
#include "sluice/runtime/async/async_value.h"
#include "sluice/runtime/base/errors.h"
#include "sluice/runtime/future.h"

namespace sluice::python {

// Raises the exception that `error` carries, or else one that fits its code.
[[noreturn]] void Raise(const absl::Status& error);
[[noreturn]] void Raise(PyObject* type, std::string_view message);

template <typename... Parts>
[[noreturn]] void RaiseInvalid(const Parts&... parts) {
  Raise(internal::InvalidArgument(parts...));
}

inline void Check(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

template <typename T>
T Check(absl::StatusOr<T> value) {
  if (!value.ok()) Raise(value.status());
  return *std::move(value);
}

// An error that carries the exception for as long as any copy of it exists.
absl::Status CarryException(const nb::python_error& error);

// The same error, with the exception's text alone.
absl::Status WithoutException(absl::Status error);

// For text that may hold bytes from a file.
nb::str ToText(std::string_view text);

using Timeout = std::optional<double>;  // In seconds.

// Waits without the GIL, and raises what a signal handler does.
absl::Status Wait(internal::AsyncValue& value, Timeout timeout = {});

template <typename T>
auto Await(const Future<T>& future, Timeout timeout = {}) {
  Check(Wait(*future.state(), timeout));
  return Check(future.Await());
}

// Does work that cannot be interrupted on a thread of its own, and waits for it
// as above. The work may outlive this call.
void RunAside(absl::AnyInvocable<absl::Status() &&> work);

}  // namespace sluice::python

#endif  // SLUICE_PYTHON_BINDINGS_OUTCOME_H_
