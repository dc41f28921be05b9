// A stream that enqueues nothing, but turns the copies, fills and kernels that
// it is given into a chain of graph nodes.
//
// CUDA's stream capture would do the same, but for as long as any stream
// captures, in whatever mode, a device-wide wait fails on every thread of the
// process. The price is that NVIDIA's libraries, whose kernels only a capture
// can see, stay outside graphs. One thread at a time may use a builder.

#ifndef SLUICE_GPU_GRAPH_BUILDER_H_
#define SLUICE_GPU_GRAPH_BUILDER_H_

#include <cuda.h>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/gpu/gpu_stream.h"
#include "sluice/runtime/backend/stream.h"

namespace sluice::gpu {

using Series = absl::FunctionRef<absl::Status(internal::Stream&)>;

// Calls `series` with such a stream. The graph is for `stream`, whose device
// has started, and the caller destroys it.
absl::StatusOr<CUgraph> BuildGraph(GpuStream& stream, Series series);

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_GRAPH_BUILDER_H_
