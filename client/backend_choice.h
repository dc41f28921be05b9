// Turns the options and the environment into a running backend.

#ifndef SLUICE_CLIENT_BACKEND_CHOICE_H_
#define SLUICE_CLIENT_BACKEND_CHOICE_H_

#include <string>

#include "absl/status/statusor.h"
#include "sluice/client/client_options.h"
#include "sluice/runtime/backend/backend.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {

struct BackendChoice {
  BackendKind kind;
  std::string reason;
  Ref<Backend> backend;
};

absl::StatusOr<BackendChoice> ChooseBackend(const ClientOptions& options);

}  // namespace sluice::internal

#endif  // SLUICE_CLIENT_BACKEND_CHOICE_H_
