#include "sluice/client/client_options.h"

#include <array>
#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/runtime/base/errors.h"

namespace sluice {
namespace {

// In the enum's order.
constexpr std::array<std::string_view, 4> kNames = {"auto", "cuda", "cpu",
                                                    "sim"};

}  // namespace

std::string_view BackendName(BackendKind kind) {
  const auto index = static_cast<size_t>(kind);
  return index < kNames.size() ? kNames[index] : "invalid";
}

absl::StatusOr<BackendKind> ParseBackend(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<BackendKind>(i);
  }
  return internal::InvalidArgument(
      "unknown backend '", name, "'; the choices are auto, cuda, cpu and sim");
}

}  // namespace sluice
