// Turns a C++ function into an entry of the PJRT table.
//
//   SLUICE_SLOT(api, Buffer_Delete) = [](auto& args) { ... };
//
// The function returns a status or nothing. The entry first checks that the
// caller's struct has all the fields that this header knows, and lets no
// exception escape.

#ifndef SLUICE_PJRT_SLOT_H_
#define SLUICE_PJRT_SLOT_H_

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "sluice/pjrt/error.h"
#include "sluice/runtime/base/errors.h"
#include "xla/pjrt/c/pjrt_c_api.h"

#define SLUICE_SLOT(api, name)                                              \
  ::sluice::pjrt::Slot<PJRT_##name##_Args, PJRT_##name##_Args_STRUCT_SIZE>( \
      (api).PJRT_##name)

// For an entry whose struct has grown. It serves older callers too, so it may
// touch the fields after `last` only if SLUICE_HAS_FIELD says that they exist.
#define SLUICE_SLOT_UP_TO(api, name, last)                          \
  ::sluice::pjrt::Slot<PJRT_##name##_Args,                          \
                       PJRT_STRUCT_SIZE(PJRT_##name##_Args, last)>( \
      (api).PJRT_##name)
#define SLUICE_HAS_FIELD(args, field) \
  ((args).struct_size >=              \
   PJRT_STRUCT_SIZE(std::remove_reference_t<decltype(args)>, field))

namespace sluice::pjrt {

// Points the caller at text that outlives the call.
inline void Show(std::string_view text, const char*& data, size_t& size) {
  data = text.data();
  size = text.size();
}

[[gnu::cold, gnu::noinline]] inline PJRT_Error* TooOld(size_t size,
                                                       size_t wanted) {
  return ToError(internal::InvalidArgument(
      "the caller's PJRT is older than the plugin's 0.", PJRT_API_MINOR,
      ": a struct has ", size, " bytes, not ", wanted));
}

template <typename Args, size_t kSize>
class Slot {
 public:
  using Entry = PJRT_Error* (*)(Args*);

  explicit Slot(Entry& entry) : entry_(entry) {}

  // `Function` is a lambda that captures nothing.
  template <typename Function>
  void operator=(Function) && {
    entry_ = [](Args* args) {
      if (args->struct_size < kSize) return TooOld(args->struct_size, kSize);
      return ToError(internal::CatchExceptions("a PJRT call", [&] {
        if constexpr (std::is_void_v<std::invoke_result_t<Function, Args&>>) {
          Function()(*args);
          return absl::OkStatus();
        } else {
          return Function()(*args);
        }
      }));
    };
  }

 private:
  Entry& entry_;
};

// Each fills the entries of one file.
void AddBufferSlots(PJRT_Api& api);
void AddCallbackSlots(PJRT_Api& api);
void AddClientSlots(PJRT_Api& api);
void AddCompileSlots(PJRT_Api& api);
void AddDeviceSlots(PJRT_Api& api);
void AddErrorSlots(PJRT_Api& api);
void AddEventSlots(PJRT_Api& api);
void AddExecutableSlots(PJRT_Api& api);
void AddExecuteSlots(PJRT_Api& api);
void AddMemorySlots(PJRT_Api& api);
void AddTransferSlots(PJRT_Api& api);

}  // namespace sluice::pjrt

#endif  // SLUICE_PJRT_SLOT_H_
