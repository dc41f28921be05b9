// Completes a client's options from the environment, and checks them.

#ifndef SLUICE_CLIENT_SETTINGS_H_
#define SLUICE_CLIENT_SETTINGS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/client/client_options.h"
#include "sluice/runtime/backend/backend.h"

namespace sluice::internal {

// Empty if it is unset.
std::string_view Environment(const char* name);

absl::StatusOr<int> DeviceCount(const ClientOptions& options);
absl::StatusOr<uint64_t> SimSeed(const ClientOptions& options);

// All but the name.
absl::StatusOr<BackendOptions> BackendSettings(const ClientOptions& options);

}  // namespace sluice::internal

#endif  // SLUICE_CLIENT_SETTINGS_H_
