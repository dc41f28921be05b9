// How reading and decoding give up. The exception never leaves the engine:
// Module turns it into a status.

#ifndef SLUICE_GPU_SIM_PTX_SYNTAX_REFUSAL_H_
#define SLUICE_GPU_SIM_PTX_SYNTAX_REFUSAL_H_

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sluice::sim::ptx {

struct Refusal {
  absl::Status status;
};

template <typename... Parts>
[[noreturn]] void Refuse(absl::StatusCode code, int line,
                         const Parts&... parts) {
  throw Refusal{{code, absl::StrCat("PTX line ", line, ": ", parts...)}};
}

// The text is not PTX, so a driver would refuse it too.
template <typename... Parts>
[[noreturn]] void RefuseAsInvalid(int line, const Parts&... parts) {
  Refuse(absl::StatusCode::kInvalidArgument, line, parts...);
}

// A GPU may well run it.
template <typename... Parts>
[[noreturn]] void RefuseAsUnsupported(int line, const Parts&... what) {
  Refuse(absl::StatusCode::kUnimplemented, line, "the simulator cannot run ",
         what...);
}

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_SYNTAX_REFUSAL_H_
