#include "sluice/gpu/graph_builder.h"

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sluice/gpu/context.h"
#include "sluice/gpu/kernel_target.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::gpu {
namespace {

using Prepared = absl::StatusOr<std::unique_ptr<internal::StreamOperation>>;

class GraphBuilder final : public KernelTarget {
 public:
  GraphBuilder(GpuStream& stream, CUgraph graph)
      : KernelTarget(stream.device()), stream_(stream), graph_(graph) {}

  absl::Status Launch(const CUDA_KERNEL_NODE_PARAMS& launch) override {
    return Add("cuGraphAddKernelNode", &Driver::graph_add_kernel_node, &launch);
  }

  absl::Status Copy(const internal::CopyOp& copy) override {
    if (copy.size == 0) return absl::OkStatus();
    CUDA_MEMCPY3D node{.WidthInBytes = copy.size, .Height = 1, .Depth = 1};
    if (copy.from.kind == MemoryKind::kDevice) {
      node.srcMemoryType = CU_MEMORYTYPE_DEVICE;
      node.srcDevice = AsDevicePointer(copy.from.data);
    } else {
      node.srcMemoryType = CU_MEMORYTYPE_HOST;
      node.srcHost = copy.from.data;
    }
    if (copy.to.kind == MemoryKind::kDevice) {
      node.dstMemoryType = CU_MEMORYTYPE_DEVICE;
      node.dstDevice = AsDevicePointer(copy.to.data);
    } else {
      node.dstMemoryType = CU_MEMORYTYPE_HOST;
      node.dstHost = copy.to.data;
    }
    return Add("cuGraphAddMemcpyNode", &Driver::graph_add_memcpy_node, &node,
               stream_.context().handle());
  }

  absl::Status Fill(void* data, size_t size, uint32_t pattern) override {
    if (size == 0) return absl::OkStatus();
    const bool bytes = internal::IsBytePattern(pattern);
    const unsigned element_size = bytes ? 1 : sizeof(pattern);
    const CUDA_MEMSET_NODE_PARAMS node = {
        .dst = AsDevicePointer(data),
        .value = bytes ? pattern & 0xff : pattern,
        .elementSize = element_size,
        .width = size / element_size,
        .height = 1};
    return Add("cuGraphAddMemsetNode", &Driver::graph_add_memset_node, &node,
               stream_.context().handle());
  }

  std::string_view name() const override { return stream_.name(); }
  internal::DeviceTimer* timer() const override { return nullptr; }

  // A series does none of these.
  absl::Status Record(DeviceEvent&) override { return Refuse(); }
  absl::Status Wait(DeviceEvent&) override { return Refuse(); }
  Ref<internal::AsyncValue> Drain() override { return stream_.Drain(); }
  Prepared PrepareKernel(const Kernel&, const KernelCall&) override {
    return Refuse();
  }
  Prepared PrepareLaunch(const internal::LaunchConfig&) override {
    return Refuse();
  }
  Prepared PrepareArrayOp(const internal::ArrayOpConfig&) override {
    return Refuse();
  }
  Prepared PrepareRoutine(const internal::RoutineConfig&) override {
    return Refuse();
  }
  Prepared PrepareGemm(const internal::GemmConfig&, int) override {
    return Refuse();
  }
  absl::Status CallForeign(const internal::ForeignCall&) override {
    return Refuse();
  }

 private:
  static absl::Status Refuse() {
    return absl::InternalError("a graph holds only copies, fills and kernels");
  }

  template <typename Entry, typename... Args>
  absl::Status Add(const char* name, Entry Driver::* entry, Args... args) {
    const size_t count = last_ == nullptr ? 0 : 1;
    CUgraphNode node = nullptr;
    SLUICE_RETURN_IF_ERROR(stream_.context().Call(name, entry, &node, graph_,
                                                  count == 0 ? nullptr : &last_,
                                                  count, args...));
    last_ = node;
    return absl::OkStatus();
  }

  GpuStream& stream_;
  CUgraph const graph_;
  CUgraphNode last_ = nullptr;
};

}  // namespace

absl::StatusOr<CUgraph> BuildGraph(GpuStream& stream, Series series) {
  const Context& context = stream.context();
  CUgraph graph = nullptr;
  SLUICE_RETURN_IF_ERROR(context.Call("cuGraphCreate", &Driver::graph_create,
                                      &graph, /*flags=*/0U));
  GraphBuilder builder(stream, graph);
  absl::Status status = internal::CatchExceptions(
      "recording a graph", [&] { return series(builder); });
  if (status.ok()) return graph;
  context.CleanUp("cuGraphDestroy", &Driver::graph_destroy, graph);
  return status;
}

}  // namespace sluice::gpu
