// Finds where in the user's model the time of a trace went.

#ifndef SLUICE_TOOLS_CLI_SCOPES_H_
#define SLUICE_TOOLS_CLI_SCOPES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "sluice/tools/cli/timeline.h"

namespace sluice::tools {

// JAX names an operation by its scopes, each wrapped in the transformations
// that were applied: "jit(step)/transpose(jvp(block))/mlp/dot_general". This
// gives "block/mlp", so that a layer's forward and backward work add up. A name
// with no scope of the user's stays as it is.
std::string ScopeOf(std::string_view name);

// Whether the slice of this name is a CUDA graph, of many thunks.
bool IsGraph(std::string_view name);

struct ScopeTime {
  std::string scope;
  double microseconds = 0;
  int64_t slices = 0;
};

// At most `count`, the slowest first.
std::vector<ScopeTime> SlowestScopes(
    absl::Span<const Timeline::Slice* const> slices, size_t count);

}  // namespace sluice::tools

#endif  // SLUICE_TOOLS_CLI_SCOPES_H_
