// Short ways to build an error whose message names the values involved.

#ifndef SLUICE_RUNTIME_BASE_ERRORS_H_
#define SLUICE_RUNTIME_BASE_ERRORS_H_

#include <exception>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sluice/runtime/status_macros.h"  // IWYU pragma: export

namespace sluice::internal {

template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status FailedPrecondition(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// Puts "context: " in front of an error's message, and keeps its code.
template <typename... Parts>
absl::Status InContext(const absl::Status& status, const Parts&... context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context..., ": ", status.message())};
}

// Calls a user's function that returns a status, and turns an exception into
// an UNKNOWN error that says "`what` threw".
template <typename Function>
absl::Status CatchExceptions(std::string_view what, Function&& function) {
  try {
    return std::forward<Function>(function)();
  } catch (const std::exception& exception) {
    return absl::UnknownError(absl::StrCat(what, " threw: ", exception.what()));
  } catch (...) {
    return absl::UnknownError(absl::StrCat(what, " threw an exception"));
  }
}

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_BASE_ERRORS_H_
