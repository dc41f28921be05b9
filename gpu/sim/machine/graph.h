// Captures in progress, and graphs, whether captured or built node by node.
//
// A graph keeps the calls that were captured, and a launch makes them again. So
// each node is checked against memory as it is at that launch. Every stream
// that took part is a branch, and only the captured waits order branches.

#ifndef SLUICE_GPU_SIM_MACHINE_GRAPH_H_
#define SLUICE_GPU_SIM_MACHINE_GRAPH_H_

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sluice/gpu/sim/checker/order.h"
#include "sluice/gpu/sim/schedule/scheduler.h"

namespace sluice::sim {

class AccessCheck;

// An operation of a stream. Either function may be called any number of times.
struct Work {
  std::function<void(AccessCheck&)> declare;
  // Given the operation once it has been checked, makes what the stream runs.
  std::function<std::function<void()>(const OperationRef&)> bind;
};

struct Node {
  enum class Kind : uint8_t { kKernel, kCopy, kFill, kRecord, kWait };

  Kind kind = Kind::kKernel;
  std::string name;  // As in OperationInfo.
  std::string call;
  int branch = 0;
  int awaited = -1;  // For a wait, the node of the record.
  Work work;
};

struct Capture {
  // For each branch, how many of its operations are known to come before.
  using Progress = std::vector<int64_t>;

  // Adds a node that does work, and returns the captured call's result.
  CUresult Add(int branch, const OperationInfo& info, Work work);

  // Spoils the capture, and returns `error`.
  CUresult Invalidate(CUresult error) {
    invalidated = true;
    return error;
  }

  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  int thread = 0;
  bool invalidated = false;
  std::vector<CUstream> streams;   // By branch. The first began the capture.
  std::vector<Progress> progress;  // Likewise.
  std::vector<Node> nodes;
};

// A record made during a capture, which no event holds after it.
struct CapturedRecord {
  std::weak_ptr<Capture> capture;
  int node = 0;
  Capture::Progress progress;
};

struct Graph {
  int device = 0;
  // Executables share these, so they are copied before a node is added.
  std::shared_ptr<std::vector<Node>> nodes;
  CUgraphNode last_added = nullptr;
};

struct GraphExecutable : Graph {
  Moment last_launch;  // Its end. The operation is null before the first.
  Marker marker;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_GRAPH_H_
