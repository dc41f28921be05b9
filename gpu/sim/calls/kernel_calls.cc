// Launches. A kernel runs from its PTX, or failing that from its host form.

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sluice/gpu/sim/calls/call.h"
#include "sluice/gpu/sim/calls/calls.h"
#include "sluice/gpu/sim/checker/access_check.h"
#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/launch/launch_limits.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/device_work.h"
#include "sluice/gpu/sim/machine/host_work.h"
#include "sluice/gpu/sim/machine/machine.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {
namespace {

bool IsValidGrid(unsigned x, unsigned y, unsigned z) {
  return x > 0 && y > 0 && z > 0 && x <= kMaxGridX && y <= kMaxGridYZ &&
         z <= kMaxGridYZ;
}

bool IsValidBlock(unsigned x, unsigned y, unsigned z) {
  return x > 0 && y > 0 && z > 0 && z <= kMaxBlockZ &&
         uint64_t{x} * y <= kMaxBlockThreads / z;
}

bool Allows(const Function& function, const KernelStep& launch) {
  const auto [x, y, z] = launch.block;
  const auto& signature = function.kernel.signature;
  return IsValidGrid(launch.grid[0], launch.grid[1], launch.grid[2]) &&
         IsValidBlock(x, y, z) && x * y * z <= function.max_threads &&
         launch.shared_bytes <= function.max_shared_bytes &&
         function.static_shared_bytes <= kMaxOptInSharedBytes &&
         (!signature ||
          signature->required_block.value_or(launch.block) == launch.block);
}

Work WorkOfLaunch(Machine& machine, KernelStep launch, BoundKernel bound) {
  if (launch.kernel.code != nullptr) {
    launch.parameters = std::move(bound.parameters);
    return WorkOf(machine, {{std::move(launch)}, std::move(bound.operands)});
  }
  const bool skipped = bound.host_form == nullptr;
  if (!skipped) machine.host_form_kernels.insert(launch.kernel.name);
  return HostWorkOf(machine, {.name = launch.kernel.name,
                              .why_not_counted = "it has no PTX",
                              .operands = std::move(bound.operands),
                              .skipped = skipped,
                              .body = std::move(bound.host_form),
                              .pointers = std::move(bound.pointers)});
}

// A graph can outlive its code.
Work WhileLoaded(Machine& machine, CUfunction function, Work work) {
  work.declare = [&machine, function,
                  rest = std::move(work.declare)](AccessCheck& check) {
    if (machine.functions.Find(function) == nullptr) {
      check.Fail(
          CallFinding(Finding::Kind::kStaleHandle, check.operation(),
                      "launches a function whose module has been unloaded",
                      "unload the module after the graph's last launch"));
    }
    rest(check);
  };
  return work;
}

}  // namespace

CUresult LaunchKernel(Call& call, CUfunction function_handle, unsigned grid_x,
                      unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      CUstream stream_handle, void** parameters, void** extra) {
  const std::shared_ptr<const gpu::LaunchModel> model =
      std::exchange(call.thread().next_launch, nullptr);
  Stream* stream = call.FindStream(stream_handle);
  if (stream == nullptr) return kStickyError;
  Function* function =
      call.Find(call.machine().functions, function_handle, "function");
  if (function == nullptr) return kStickyError;
  if (function->device != stream->device() ||
      call.thread().device != stream->device())
    return CUDA_ERROR_INVALID_HANDLE;
  KernelStep launch = {function->kernel,
                       {grid_x, grid_y, grid_z},
                       {block_x, block_y, block_z},
                       shared_bytes};
  if (!Allows(*function, launch) || extra != nullptr) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (model == nullptr) {
    return call.Report(
        Finding::Kind::kMisuse, "launches a kernel that was not described",
        "call DescribeLaunch before each launch, on the same thread");
  }
  BoundKernel bound;
  if (!model->Bind(launch.kernel, parameters, bound)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (launch.kernel.code == nullptr && bound.host_form == nullptr) {
    const CUresult admitted = call.AdmitUnrunnable(absl::StrCat(
        "kernel '", launch.kernel.name,
        "', which has neither PTX for this device nor a host form"));
    if (admitted != CUDA_SUCCESS) return admitted;
  }
  if (FuncLoad(call, function_handle) != CUDA_SUCCESS) return kStickyError;
  Machine& machine = call.machine();
  return call.Enqueue(
      *stream,
      WhileLoaded(machine, function_handle,
                  WorkOfLaunch(machine, std::move(launch), std::move(bound))));
}

}  // namespace sluice::sim
