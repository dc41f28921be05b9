// The entry point of a plugin: a shared library that gives `sluice run` and
// `sluice check` a user's own kernels and host functions.
//
//   #include "sluice/client/plugin.h"
//
//   absl::Status SluiceRegisterPlugin(sluice::Registry& registry) {
//     return registry.AddHostFunction("my_function", MyFunction);
//   }
//
// A plugin depends on @sluice//:plugin, which has the public headers and no
// code: the program that loads it supplies the runtime. So only the release of
// Sluice that it was built with will load it. It is never unloaded.

#ifndef SLUICE_CLIENT_PLUGIN_H_
#define SLUICE_CLIENT_PLUGIN_H_

#include "absl/status/status.h"
#include "sluice/client/version.h"
#include "sluice/runtime/registry.h"
#include "sluice/runtime/status_macros.h"

namespace sluice::internal {

// Every plugin carries this text. The command finds it in the file, since
// loading a library that was built for another release may fail or crash.
[[gnu::used, gnu::retain, gnu::visibility("hidden")]]
inline constexpr char kPluginStamp[] =
    "Sluice plugin for release " SLUICE_VERSION;

}  // namespace sluice::internal

// C linkage only fixes the name. Both sides are C++.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif

// Called once for each client, before it loads a program. `sluice check` makes
// many clients, so state that runs change belongs in what is registered, and
// not in globals. An error or an exception stops the command.
extern "C" [[gnu::visibility("default")]] absl::Status SluiceRegisterPlugin(
    sluice::Registry& registry);

#ifdef __clang__
#pragma clang diagnostic pop
#endif

#endif  // SLUICE_CLIENT_PLUGIN_H_
