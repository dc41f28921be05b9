#include "sluice/python/bindings/outcome.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "sluice/runtime/async/unseen_errors.h"
#include "sluice/runtime/async/wait_graph.h"
#include "sluice/thunks/executor/interruption.h"

namespace sluice::python {
namespace {

// The payload is the key under which sluice._errors keeps the exception.
constexpr std::string_view kExceptionPayload = "sluice/python_exception";

nb::object Errors(const char* name) {
  return nb::module_::import_("sluice._errors").attr(name);
}

}  // namespace

nb::str ToText(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(
      text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void Raise(const absl::Status& error) {
  internal::MarkSeen(error).IgnoreError();
  const std::string key(
      error.GetPayload(kExceptionPayload).value_or(absl::Cord()));
  const nb::object exception =
      CallPython(Errors("from_status"),
                 nb::make_tuple(absl::StatusCodeToString(error.code()),
                                ToText(error.message()), key));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

void Raise(PyObject* type, std::string_view message) {
  PyErr_SetObject(type, ToText(message).ptr());
  throw nb::python_error();
}

absl::Status CarryException(const nb::python_error& error) {
  const nb::object carried =
      CallPython(Errors("Carried"), nb::make_tuple(error.value()));
  auto key = std::make_unique<const std::string>(
      nb::cast<std::string>(carried.attr("key")));
  const std::string_view bytes = *key;
  absl::Status status =
      absl::UnknownError(nb::cast<std::string>(carried.attr("summary")));
  status.SetPayload(
      internal::kErrorDetailsPayload,
      absl::Cord(nb::cast<std::string>(carried.attr("traceback"))));
  status.SetPayload(
      kExceptionPayload,
      absl::MakeCordFromExternal(
          bytes, [key = std::move(key), carried = Share(carried)] {}));
  return status;
}

absl::Status WithoutException(absl::Status error) {
  error.ErasePayload(kExceptionPayload);
  return error;
}

absl::Status Wait(internal::AsyncValue& value, Timeout timeout) {
  if (timeout && std::isnan(*timeout)) RaiseInvalid("the timeout is NaN");
  if (value.IsResolved()) return value.status();
  const absl::Duration limit =
      timeout ? absl::Seconds(*timeout) : absl::InfiniteDuration();
  const auto start = std::chrono::steady_clock::now();
  constexpr absl::Duration kPeriod = internal::InterruptionScope::kPeriod;
  for (ReleaseGil released;;) {
    const absl::Duration left =
        limit - absl::FromChrono(std::chrono::steady_clock::now() - start);
    absl::Status status =
        value.Wait(std::clamp(left, absl::ZeroDuration(), kPeriod));
    if (value.IsResolved()) return value.status();
    if (!absl::IsDeadlineExceeded(status)) return status;
    if (left <= kPeriod) {
      return absl::DeadlineExceededError(absl::StrCat(
          "gave up after ", absl::FormatDuration(limit), " of waiting for ",
          internal::WaitGraph::Describe(value)));
    }
    if (released.Interrupted()) break;
  }
  throw nb::python_error();
}

void RunAside(absl::AnyInvocable<absl::Status() &&> work) {
  Promise<> promise;
  const Future<> done = promise.future();
  std::thread([work = std::move(work), promise = std::move(promise)]() mutable {
    absl::Status status = internal::CatchExceptions("Sluice", std::move(work));
    work = nullptr;
    promise.Set(std::move(status));
  }).detach();
  Await(done);
}

}  // namespace sluice::python
