#include "sluice/gpu/gpu_operations.h"

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/gpu/gpu_device.h"
#include "sluice/runtime/base/errors.h"

namespace sluice::gpu {
namespace {

using internal::MemoryAccess;
using internal::StreamOperation;

constexpr int64_t kThreadsPerBlock = 256;
constexpr int64_t kMaxBlocks = 1 << 16;  // Kernels stride over the rest.

// Every kernel must write all of its outputs, but for one of the built-in ones.
Outputs OutputsOf(const Kernel& kernel) {
  return kernel.gpu_function.starts_with("sluice_write_window_")
             ? Outputs::kUpdated
             : Outputs::kFilled;
}

class KernelOperation final : public StreamOperation {
 public:
  KernelOperation(GpuStream& stream, CUfunction function, const Kernel& kernel,
                  const KernelCall& call)
      : stream_(stream),
        function_(function),
        host_form_(kernel.host),
        outputs_(OutputsOf(kernel)),
        args_(internal::ArgsOf(kernel)),
        blocks_(
            std::min(kMaxBlocks, (kernel.count - 1) / kThreadsPerBlock + 1)) {
    MemoryAccess* access = accesses_.data();
    for (const Shape& shape : call.inputs) {
      *access++ = {nullptr, shape.byte_size(), false};
    }
    for (const Shape& shape : call.outputs) {
      *access++ = {nullptr, shape.byte_size(), true};
    }
  }

  absl::Status Enqueue(internal::Stream& stream,
                       absl::Span<void* const> operands) const override {
    if (args_.count == 0) return absl::OkStatus();
    KernelArgs args = args_;
    std::ranges::copy(operands, args.operands);
    const Context& context = stream_.context();
    if (Annotations* annotations = context.driver().annotations) {
      auto accesses = accesses_;
      for (size_t i = 0; i < operands.size(); ++i)
        accesses[i].data = operands[i];
      annotations->DescribeLaunch(host_form_,
                                  {accesses.data(), operands.size()}, outputs_);
    }
    void* parameter = &args;
    return static_cast<KernelTarget&>(stream).Launch(
        {.func = function_,
         .gridDimX = blocks_,
         .gridDimY = 1,
         .gridDimZ = 1,
         .blockDimX = kThreadsPerBlock,
         .blockDimY = 1,
         .blockDimZ = 1,
         .kernelParams = &parameter});
  }

 private:
  GpuStream& stream_;
  CUfunction const function_;
  const HostKernel host_form_;
  const Outputs outputs_;
  const KernelArgs args_;
  const unsigned blocks_;
  std::array<MemoryAccess, KernelArgs::kMaxOperands> accesses_{};
};

}  // namespace

ModuleCache::~ModuleCache() {
  for (const auto& [image, module] : modules_) {
    context_.CleanUp("cuModuleUnload", &Driver::module_unload, module);
  }
}

absl::StatusOr<CUfunction> ModuleCache::Load(const Kernel& kernel) {
  std::lock_guard lock(mutex_);
  auto loaded = modules_.find(kernel.gpu_image);
  if (loaded == modules_.end()) {
    CUmodule module = nullptr;
    SLUICE_RETURN_IF_ERROR(context_.Call("cuModuleLoadData",
                                         &Driver::module_load_data, &module,
                                         kernel.gpu_image));
    loaded = modules_.emplace(kernel.gpu_image, module).first;
  }
  CUfunction function = nullptr;
  SLUICE_RETURN_IF_ERROR(
      context_.Call("cuModuleGetFunction", &Driver::module_get_function,
                    &function, loaded->second, kernel.gpu_function.c_str()));
  SLUICE_RETURN_IF_ERROR(
      context_.Call("cuFuncLoad", &Driver::func_load, function));
  return function;
}

absl::StatusOr<std::unique_ptr<StreamOperation>> PrepareGpuKernel(
    GpuStream& stream, const Kernel& kernel, const KernelCall& call) {
  if (kernel.gpu_image == nullptr) {
    return internal::InvalidArgument("the kernel has no GPU form, which ",
                                     stream.device().name(), " needs");
  }
  const absl::StatusOr<CUfunction> function =
      stream.gpu_device().modules().Load(kernel);
  SLUICE_RETURN_IF_ERROR(internal::InContext(function.status(),
                                             "loading the GPU function '",
                                             kernel.gpu_function, "'"));
  return std::make_unique<KernelOperation>(stream, *function, kernel, call);
}

}  // namespace sluice::gpu
