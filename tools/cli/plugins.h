// Loads the shared libraries that client/plugin.h describes.

#ifndef SLUICE_TOOLS_CLI_PLUGINS_H_
#define SLUICE_TOOLS_CLI_PLUGINS_H_

#include <string>

#include "absl/status/status.h"
#include "sluice/runtime/registry.h"

namespace sluice::tools {

// Loads the library, unless it is loaded already, and calls its entry point.
// A library that was built for another release is refused.
absl::Status RegisterPlugin(const std::string& path, Registry& registry);

}  // namespace sluice::tools

#endif  // SLUICE_TOOLS_CLI_PLUGINS_H_
