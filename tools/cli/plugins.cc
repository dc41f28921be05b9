#include "sluice/tools/cli/plugins.h"

#include <dlfcn.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "sluice/client/plugin.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::tools {
namespace {

constexpr const char* kEntryPoint = "SluiceRegisterPlugin";

absl::Status LoadAndCall(const std::string& path, Registry& registry) {
  // Without a slash, dlopen would search the library path instead.
  const std::string file = absl::StrContains(path, '/') ? path : "./" + path;
  // It is never closed: the registry and the driver keep pointers into it.
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return internal::InvalidArgument(absl::StripPrefix(dlerror(), file + ": "));
  }
  const auto entry = reinterpret_cast<decltype(&SluiceRegisterPlugin)>(
      dlsym(library, kEntryPoint));
  if (entry == nullptr) {
    return internal::InvalidArgument(
        "it does not export ", kEntryPoint,
        ", which \"sluice/client/plugin.h\" declares");
  }
  return internal::CatchExceptions(kEntryPoint,
                                   [&] { return entry(registry); });
}

}  // namespace

absl::Status RegisterPlugin(const std::string& path, Registry& registry) {
  return internal::InContext(LoadAndCall(path, registry), "plugin '", path,
                             "'");
}

}  // namespace sluice::tools
