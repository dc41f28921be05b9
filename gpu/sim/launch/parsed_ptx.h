// The PTX that a process has parsed, which all its simulators share.
// Thread-safe.

#ifndef SLUICE_GPU_SIM_LAUNCH_PARSED_PTX_H_
#define SLUICE_GPU_SIM_LAUNCH_PARSED_PTX_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "sluice/gpu/sim/ptx/engine.h"

namespace sluice::sim {

struct ParsedPtx {
  std::shared_ptr<const ptx::Module> module;  // Null if a fatbin has no PTX.
  int capability = 0;                         // That a fatbin's was made for.
};

// `image` is a whole fatbin, or PTX. The results used most recently are kept,
// up to a bound.
absl::StatusOr<ParsedPtx> ParseAndVerify(std::string_view image,
                                         int capability);

// The fatbin is never unloaded, and neither is the result.
absl::StatusOr<ParsedPtx> ParseForGood(const void* fatbin, int capability);

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_LAUNCH_PARSED_PTX_H_
