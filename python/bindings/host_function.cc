#include "sluice/python/bindings/host_function.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/python/bindings/host_operands.h"
#include "sluice/python/bindings/numpy.h"

namespace sluice::python {
namespace {

std::string NameOf(nb::handle function) { return nb::repr(function).c_str(); }

absl::Status InPython(absl::FunctionRef<absl::Status()> body) {
  const EnterPython python;
  if (!python) return absl::AbortedError("the interpreter is exiting");
  try {
    return body();
  } catch (const nb::python_error& error) {
    return CarryException(error);
  }
}

[[noreturn]] void RaiseMustWrite(nb::handle function, std::string_view slip) {
  Raise(PyExc_TypeError,
        absl::StrCat(NameOf(function), " ", slip,
                     "; it must write its results into the arrays that it is "
                     "given, as in `out[...] = value`"));
}

// Returning a new array instead of filling a result is an easy mistake, which
// would leave the result unwritten. Expressions with `out=` return the result.
void CheckReturned(nb::handle function, nb::handle returned,
                   const nb::tuple& views, size_t result_count) {
  if (returned.is_none() || result_count == 0) return;
  if (nb::isinstance<nb::tuple>(returned)) {
    for (const nb::handle item : returned) {
      if (nb::isinstance<nb::tuple>(item)) break;
      CheckReturned(function, item, views, result_count);
    }
    return;
  }
  for (size_t i = views.size() - result_count; i < views.size(); ++i) {
    if (returned.is(views[i])) return;
  }
  RaiseMustWrite(function, absl::StrCat("returned a new ",
                                        nb::inst_name(returned).c_str()));
}

[[noreturn]] void RaiseUnwritten(nb::handle function, size_t result) {
  RaiseMustWrite(function, absl::StrCat("left result ", result, " unwritten"));
}

void Call(nb::handle function, const nb::tuple& arrays, size_t result_count) {
  CheckReturned(function, CallPython(function, arrays), arrays, result_count);
}

// Calls the function that `find` gives, which it does with the GIL.
absl::Status CallHostFunction(const HostCall& call,
                              absl::FunctionRef<nb::object()> find) {
  SLUICE_ASSIGN_OR_RETURN(const HostOperands operands,
                          HostOperands::Prepare(call));
  return InPython([&] {
    const nb::object function = find();
    absl::Status status = InPython([&] {
      Call(function, operands.MakeArrays(), call.results.size());
      if (const auto result = operands.FindUnwritten()) {
        RaiseUnwritten(function, *result);
      }
      operands.CopyResultsBack();
      return absl::OkStatus();
    });
    if (ViewsAreReleased()) return status;
    // If the exception is what holds a view, it would keep the run's memory,
    // which keeps the run's error, which would keep the exception.
    if (!status.ok()) return WithoutException(status);
    return internal::FailedPrecondition(
        NameOf(function), " kept one of its arrays of more than ",
        HostOperands::kLargestCopy >> 10,
        " KiB, which is a view of memory that the run goes on using; keep "
        "`array.copy()` instead");
  });
}

nb::tuple ArrayOf(const Chunk& chunk, const TransferMetadata& metadata,
                  bool writable) {
  return nb::make_tuple(
      ViewOf(chunk.data(), metadata.device_shape, writable, [chunk] {}));
}

class OwnedFunction final : public HostOffloadingExecutable {
 public:
  explicit OwnedFunction(nb::handle function) : function_(Share(function)) {}

  absl::Status Execute(const HostCall& call) override {
    return CallHostFunction(call,
                            [this] { return nb::borrow(function_.get()); });
  }

 private:
  const SharedObject function_;
};

SendCallback MakeSendCallback(int64_t channel, nb::handle function) {
  return {channel, [function = Share(function)](
                       const TransferMetadata& metadata, const Chunk& chunk) {
            return InPython([&] {
              Call(function.get(), ArrayOf(chunk, metadata, false), 0);
              return absl::OkStatus();
            });
          }};
}

RecvCallback MakeRecvCallback(int64_t channel, nb::handle function) {
  return {channel,
          [function = Share(function)](
              const TransferMetadata& metadata,
              std::unique_ptr<CopyToDeviceStream> stream) -> absl::Status {
            SLUICE_ASSIGN_OR_RETURN(Chunk chunk,
                                    Chunk::Allocate(stream->total_bytes()));
            const HostArray result(chunk.data(), metadata.device_shape);
            MarkUnwritten(result);
            SLUICE_RETURN_IF_ERROR(InPython([&] {
              Call(function.get(), ArrayOf(chunk, metadata, true), 1);
              if (IsUnwritten(result)) RaiseUnwritten(function.get(), 0);
              return absl::OkStatus();
            }));
            return stream->AddChunk(std::move(chunk));
          }};
}

template <typename Callback>
std::vector<Callback> CallbacksOf(nb::handle mapping,
                                  Callback (*make)(int64_t, nb::handle)) {
  std::vector<Callback> callbacks;
  if (mapping.is_none()) return callbacks;
  const auto refuse = [] {
    Raise(PyExc_TypeError,
          "`sends` and `receives` map channel numbers to functions");
  };
  if (!nb::hasattr(mapping, "keys")) refuse();
  for (const nb::handle key : mapping) {
    const nb::object function = mapping[key];
    int64_t channel = 0;
    if (!nb::try_cast(key, channel) ||
        !nb::isinstance<nb::callable>(function)) {
      refuse();
    }
    callbacks.push_back(make(channel, function));
  }
  return callbacks;
}

}  // namespace

HostFunction MakeHostFunction(nb::handle client, nb::handle name) {
  return [weak_client = Share(nb::weakref(client)),
          name = Share(name)](const HostCall& call) {
    return CallHostFunction(call, [&]() -> nb::object {
      const nb::object owner = CallPython(weak_client.get());
      if (owner.is_none()) Raise(absl::AbortedError("the client has gone"));
      return nb::inst_ptr<PyClient>(owner)->functions[nb::handle(name.get())];
    });
  };
}

HostFunction MakeOwnedHostFunction(nb::handle function) {
  return [function = Share(function)](const HostCall& call) {
    return CallHostFunction(call, [&] { return nb::borrow(function.get()); });
  };
}

HostExecutableFactory MakeWeakHostExecutable(nb::handle function) {
  using Executable = std::shared_ptr<HostOffloadingExecutable>;
  return [weak_function = Share(nb::weakref(function))](
             const HostSignature&) -> absl::StatusOr<Executable> {
    Executable executable;
    SLUICE_RETURN_IF_ERROR(InPython([&] {
      const nb::object alive = CallPython(weak_function.get());
      if (alive.is_none()) return absl::NotFoundError("the function has gone");
      executable = std::make_shared<OwnedFunction>(alive);
      return absl::OkStatus();
    }));
    return executable;
  };
}

std::vector<SendCallback> MakeSendCallbacks(nb::handle mapping) {
  return CallbacksOf(mapping, MakeSendCallback);
}

std::vector<RecvCallback> MakeRecvCallbacks(nb::handle mapping) {
  return CallbacksOf(mapping, MakeRecvCallback);
}

}  // namespace sluice::python
