// Graphs that are built node by node. Only chains are simulated: each node
// depends on the one added before it, and on nothing else.

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/machine/graph.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

// Where a node goes, as the caller gave it.
struct Place {
  CUgraphNode* node;
  CUgraph graph;
  const CUgraphNode* after;
  size_t after_count;
};

// A node is what the stream call named `like` would have left in a capture. So
// `enqueue` makes that call on a capturing stream that nobody else can see.
CUresult AddNode(Call& call, const Place& place, Node::Kind kind,
                 const char* like,
                 absl::FunctionRef<CUresult(CUstream)> enqueue) {
  Machine& machine = call.machine();
  Graph* graph = call.Find(machine.graphs, place.graph, "graph");
  if (graph == nullptr) return kStickyError;
  if (place.node == nullptr ||
      (place.after_count > 0 && place.after == nullptr))
    return CUDA_ERROR_INVALID_VALUE;
  const bool extends_chain =
      place.after_count == 0
          ? graph->nodes->empty()
          : place.after_count == 1 && place.after[0] == graph->last_added;
  if (!extends_chain) return CUDA_ERROR_NOT_SUPPORTED;

  const auto capture = std::make_shared<Capture>(Capture{.progress = {{0}}});
  CUstream const stream = machine.streams.Add(
      {.queue = std::make_shared<Queue>(Queue{.device = graph->device}),
       .capture = capture});
  const CUresult result = enqueue(stream);
  machine.streams.Erase(stream);
  if (result != CUDA_SUCCESS) return result;
  // A stream takes an empty copy or fill, and a graph does not.
  if (capture->nodes.empty()) return CUDA_ERROR_INVALID_VALUE;

  if (graph->nodes.use_count() > 1)
    graph->nodes = std::make_shared<std::vector<Node>>(*graph->nodes);
  Node& node = graph->nodes->emplace_back(std::move(capture->nodes.front()));
  node.kind = kind;
  node.call = like;
  *place.node = graph->last_added =
      reinterpret_cast<CUgraphNode>(NewHandleValue());
  return CUDA_SUCCESS;
}

}  // namespace

CUresult GraphCreate(Call& call, CUgraph* handle, unsigned flags) {
  if (handle == nullptr || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  *handle = call.machine().graphs.Add(
      {call.thread().device, std::make_shared<std::vector<Node>>()});
  return CUDA_SUCCESS;
}

CUresult GraphAddKernelNode(Call& call, CUgraphNode* node, CUgraph graph,
                            const CUgraphNode* after, size_t after_count,
                            const CUDA_KERNEL_NODE_PARAMS* launch) {
  if (launch == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_KERNEL_NODE_PARAMS& k = *launch;
  return AddNode(call, {node, graph, after, after_count}, Node::Kind::kKernel,
                 "cuLaunchKernel", [&](CUstream stream) {
                   return LaunchKernel(call, k.func, k.gridDimX, k.gridDimY,
                                       k.gridDimZ, k.blockDimX, k.blockDimY,
                                       k.blockDimZ, k.sharedMemBytes, stream,
                                       k.kernelParams, k.extra);
                 });
}

CUresult GraphAddMemcpyNode(Call& call, CUgraphNode* node, CUgraph graph,
                            const CUgraphNode* after, size_t after_count,
                            const CUDA_MEMCPY3D* copy, CUcontext context) {
  if (copy == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (call.machine().DeviceOf(context) < 0) return CUDA_ERROR_INVALID_CONTEXT;
  const CUDA_MEMCPY3D& c = *copy;
  if (c.Height != 1 || c.Depth != 1 || c.srcXInBytes != 0 || c.dstXInBytes != 0)
    return CUDA_ERROR_NOT_SUPPORTED;
  const auto is = [&](CUmemorytype from, CUmemorytype to) {
    return c.srcMemoryType == from && c.dstMemoryType == to;
  };
  const auto add = [&](const char* like, auto function, auto to, auto from) {
    return AddNode(call, {node, graph, after, after_count}, Node::Kind::kCopy,
                   like, [&](CUstream stream) {
                     return function(call, to, from, c.WidthInBytes, stream);
                   });
  };
  if (is(CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE))
    return add("cuMemcpyHtoDAsync", MemcpyHtoDAsync, c.dstDevice, c.srcHost);
  if (is(CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST))
    return add("cuMemcpyDtoHAsync", MemcpyDtoHAsync, c.dstHost, c.srcDevice);
  if (is(CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE))
    return add("cuMemcpyDtoDAsync", MemcpyDtoDAsync, c.dstDevice, c.srcDevice);
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult GraphAddMemsetNode(Call& call, CUgraphNode* node, CUgraph graph,
                            const CUgraphNode* after, size_t after_count,
                            const CUDA_MEMSET_NODE_PARAMS* fill,
                            CUcontext context) {
  if (fill == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (call.machine().DeviceOf(context) < 0) return CUDA_ERROR_INVALID_CONTEXT;
  const CUDA_MEMSET_NODE_PARAMS& f = *fill;
  const bool bytes = f.elementSize == 1;
  if (f.height != 1 || (!bytes && f.elementSize != 4))
    return CUDA_ERROR_NOT_SUPPORTED;
  if (bytes && f.value > 0xff) return CUDA_ERROR_INVALID_VALUE;
  return AddNode(
      call, {node, graph, after, after_count}, Node::Kind::kFill,
      bytes ? "cuMemsetD8Async" : "cuMemsetD32Async", [&](CUstream stream) {
        return bytes ? MemsetD8Async(call, f.dst, f.value, f.width, stream)
                     : MemsetD32Async(call, f.dst, f.value, f.width, stream);
      });
}

}  // namespace sluice::sim
