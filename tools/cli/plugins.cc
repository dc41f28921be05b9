#include "sluice/tools/cli/plugins.h"

#include <dlfcn.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "sluice/client/client.h"
#include "sluice/client/plugin.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::tools {
namespace {

constexpr const char* kEntryPoint = "SluiceRegisterPlugin";

// The release that the file's stamp names, if it can be read and has a stamp.
std::optional<std::string> StampedRelease(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  const std::string_view label =
      absl::StripSuffix(internal::kPluginStamp, Version());
  std::ifstream file(path, std::ios::binary);
  for (std::string text; std::getline(file, text, '\0');) {
    const size_t start = text.find(label);
    if (start != std::string::npos) return text.substr(start + label.size());
  }
  return std::nullopt;
}

absl::Status BuiltFor(std::string_view release) {
  return internal::InvalidArgument("it was built for ", release,
                                   ", and this is Sluice ", Version(),
                                   "; build it again with this release");
}

absl::Status LoadAndCall(const std::string& path, Registry& registry) {
  const std::optional<std::string> release = StampedRelease(path);
  if (release && *release != Version()) return BuiltFor("Sluice " + *release);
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
  if (!release) return BuiltFor("an unknown release");
  return internal::CatchExceptions(kEntryPoint,
                                   [&] { return entry(registry); });
}

}  // namespace

absl::Status RegisterPlugin(const std::string& path, Registry& registry) {
  return internal::InContext(LoadAndCall(path, registry), "plugin '", path,
                             "'");
}

}  // namespace sluice::tools
