// An event is a future.

#include "absl/status/status.h"
#include "sluice/pjrt/handles.h"
#include "sluice/pjrt/slot.h"
#include "sluice/runtime/async/continuations.h"

namespace sluice::pjrt {
namespace {

absl::Status Await(const PJRT_Event& event) {
  return event.reaches_user ? event.future.Await()
                            : event.future.state()->Wait();
}

}  // namespace

void AddEventSlots(PJRT_Api& api) {
  SLUICE_SLOT(api, Event_Destroy) = [](auto& args) { delete args.event; };
  SLUICE_SLOT(api, Event_IsReady) = [](auto& args) {
    args.is_ready = args.event->future.IsReady();
  };
  SLUICE_SLOT(api, Event_Error) = [](auto& args) { return Await(*args.event); };
  SLUICE_SLOT(api, Event_Await) = [](auto& args) { return Await(*args.event); };
  SLUICE_SLOT(api, Event_OnReady) = [](auto& args) {
    // The callback may destroy the event.
    const Future<>& future = args.event->future;
    if (future.IsReady())
      return args.callback(ToError(Await(*args.event)), args.user_arg);
    auto call = [event = *args.event, callback = args.callback,
                 state = args.user_arg] {
      callback(ToError(Await(event)), state);
    };
    // PJRT's callbacks do not block, so only the watcher need pass them on.
    Ref(future.state())->AndThen([call] {
      if (internal::this_thread_role.polls_events) {
        internal::RunUserCode(call);
      } else {
        call();
      }
    });
  };
}

}  // namespace sluice::pjrt
