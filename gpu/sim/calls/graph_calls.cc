// Graphs and their executables.

#include <cuda.h>

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/machine/graph.h"
#include "sluice/gpu/sim/machine/machine.h"

namespace sluice::sim {
namespace {

CUgraphExecUpdateResult Compare(const Graph& old, const Graph& next) {
  if (old.nodes->size() != next.nodes->size())
    return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  for (size_t i = 0; i < old.nodes->size(); ++i) {
    const Node& a = (*old.nodes)[i];
    const Node& b = (*next.nodes)[i];
    if (a.branch != b.branch || a.awaited != b.awaited)
      return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (a.kind != b.kind) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    // A copy's call stands for the types of its two memories.
    if (old.device != next.device ||
        (a.kind == Node::Kind::kCopy && a.call != b.call))
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

// The nodes run in the order captured, which is one of the legal ones.
bool Replay(Call& call, Stream& stream, const std::vector<Node>& nodes) {
  std::map<int, StreamOrder> branches;
  std::map<int, Moment> records;  // By node.
  for (int i = 0; i < std::ssize(nodes); ++i) {
    const Node& node = nodes[i];
    OperationInfo info = call.Describe(stream);
    info.name = node.name;
    info.call = node.call;
    if (node.branch != 0)
      absl::StrAppend(&info.stream, ", branch ", node.branch);
    StreamOrder& order =
        node.branch == 0 ? stream.order : branches[node.branch];
    if (node.kind == Node::Kind::kRecord) {
      records[i] = call.machine().order.AddToStream(std::move(info), order);
    } else if (node.kind == Node::Kind::kWait) {
      call.machine().order.AddToStream(std::move(info), order,
                                       &records.at(node.awaited));
    } else if (!call.Issue(std::move(info), order, stream.queue, node.work)) {
      return false;
    }
  }
  return true;
}

}  // namespace

CUresult GraphDestroy(Call& call, CUgraph handle) {
  if (call.Find(call.machine().graphs, handle, "graph") == nullptr)
    return kStickyError;
  call.machine().graphs.Erase(handle);
  return CUDA_SUCCESS;
}

CUresult GraphInstantiate(Call& call, CUgraphExec* handle, CUgraph graph_handle,
                          unsigned long long flags) {
  const Graph* graph = call.Find(call.machine().graphs, graph_handle, "graph");
  if (graph == nullptr) return kStickyError;
  if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (flags != 0) return CUDA_ERROR_NOT_SUPPORTED;
  *handle = call.machine().executables.Add({*graph});
  return CUDA_SUCCESS;
}

CUresult GraphExecUpdate(Call& call, CUgraphExec handle, CUgraph graph_handle,
                         CUgraphExecUpdateResultInfo* info) {
  Machine& machine = call.machine();
  GraphExecutable* executable =
      call.Find(machine.executables, handle, "executable graph");
  if (executable == nullptr) return kStickyError;
  const Graph* graph = call.Find(machine.graphs, graph_handle, "graph");
  if (graph == nullptr) return kStickyError;
  if (info == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *info = {.result = Compare(*executable, *graph)};
  if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
    return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  executable->nodes = graph->nodes;
  return CUDA_SUCCESS;
}

CUresult GraphExecDestroy(Call& call, CUgraphExec handle) {
  if (call.Find(call.machine().executables, handle, "executable graph") ==
      nullptr)
    return kStickyError;
  call.machine().executables.Erase(handle);
  return CUDA_SUCCESS;
}

CUresult GraphLaunch(Call& call, CUgraphExec handle, CUstream stream_handle) {
  Machine& machine = call.machine();
  Stream* stream = call.FindStream(stream_handle);
  if (stream == nullptr) return kStickyError;
  GraphExecutable* executable =
      call.Find(machine.executables, handle, "executable graph");
  if (executable == nullptr) return kStickyError;
  if (stream->capture != nullptr)
    return stream->capture->Invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (executable->device != stream->device()) return CUDA_ERROR_INVALID_VALUE;

  const Moment& previous = executable->last_launch;
  machine.order.AddToStream(call.Describe(*stream), stream->order,
                            previous.operation ? &previous : nullptr);
  machine.scheduler.Enqueue(stream->queue, nullptr, executable->marker);
  if (!Replay(call, *stream, *executable->nodes)) return kStickyError;
  executable->last_launch = stream->order.last;
  executable->marker = EndOf(stream->queue);
  return CUDA_SUCCESS;
}

}  // namespace sluice::sim
