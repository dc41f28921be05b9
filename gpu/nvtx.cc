#include "sluice/gpu/nvtx.h"

#include <nvtx3/nvToolsExt.h>

#include <mutex>

#include "sluice/runtime/backend/tracing.h"

namespace sluice::gpu {
namespace {

// NVTX looks for a profiler at its first call, and synchronises that in a way
// that ThreadSanitizer cannot see.
void Push(const char* name) {
  static constinit std::once_flag initialized;
  std::call_once(initialized, [] { nvtxInitialize(nullptr); });
  nvtxRangePushA(name);
}

void Pop() { nvtxRangePop(); }

constexpr internal::TraceSpan::Ranges kRanges = {Push, Pop};

}  // namespace

void MirrorSpansToNvtx() { internal::TraceSpan::SetRanges(kRanges); }

}  // namespace sluice::gpu
