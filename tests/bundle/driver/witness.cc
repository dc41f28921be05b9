#include "sluice/tests/bundle/driver/witness.h"

#include <cuda.h>

#include <cstdlib>
#include <limits>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace sluice::agreement {

// Each kernel's parameter is the first field of a KernelArgs, which is what the
// simulator is given.
const char* const Witness::kModule = R"(
.version 8.0
.target sm_75
.address_size 64

.visible .entry spin(.param .u64 nanoseconds) {
  .reg .u64 %end, %now;
  .reg .pred %early;
  ld.param.u64 %end, [nanoseconds];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra again;
  ret;
}

.visible .entry increment(.param .u64 word) {
  .reg .u64 %address;
  .reg .u32 %value;
  ld.param.u64 %address, [word];
  ld.global.u32 %value, [%address];
  add.u32 %value, %value, 1;
  st.global.u32 [%address], %value;
  ret;
}
)";

Witness::Witness(gpu::Driver driver, std::FILE* answers)
    : cu(std::move(driver)), answers_(answers) {
  CUdevice device = 0;
  Must(cu.init(0));
  Must(cu.device_get(&device, 0));
  Must(cu.primary_ctx_retain(&context, device));
  Must(cu.ctx_set_current(context));
  stream = NewStream();
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  Must(cu.mem_pool_create(&pool, &properties));
  cuuint64_t everything = std::numeric_limits<cuuint64_t>::max();
  Must(cu.mem_pool_set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                 &everything));
  Must(cu.module_load_data(&module, kModule));
  Must(cu.module_get_function(&spin_, module, "spin"));
  Must(cu.module_get_function(&increment, module, "increment"));
  Must(cu.func_load(spin_));
  Must(cu.func_load(increment));
}

void Witness::Answer(std::string_view question, std::string_view answer,
                     Stake stake) const {
  absl::FPrintF(answers_, "%c%s\t%s\n", static_cast<char>(stake), question,
                answer);
  std::fflush(answers_);
}

void Witness::Answer(std::string_view question, CUresult result,
                     Stake stake) const {
  const char* name = nullptr;
  const bool named = cu.get_error_name(result, &name) == CUDA_SUCCESS;
  Answer(question, named ? name : absl::StrCat("error ", result), stake);
}

void Witness::AnswerWhether(std::string_view question, bool yes,
                            Stake stake) const {
  Answer(question, yes ? "yes" : "no", stake);
}

void Witness::Must(CUresult result, std::source_location where) const {
  if (result == CUDA_SUCCESS) return;
  absl::FPrintF(stderr, "%s:%d: %s\n", where.file_name(), where.line(),
                cu.ToError(result, "the call").message());
  std::_Exit(1);
}

CUstream Witness::NewStream(unsigned flags) const {
  CUstream made = nullptr;
  Must(cu.stream_create(&made, flags));
  return made;
}

CUevent Witness::Record(CUstream on, unsigned flags) const {
  CUevent event = nullptr;
  Must(cu.event_create(&event, flags));
  Must(cu.event_record(event, on));
  return event;
}

CUdeviceptr Witness::Allocate(size_t bytes) const {
  CUdeviceptr data = 0;
  Must(cu.mem_alloc_from_pool_async(&data, bytes, pool, stream));
  return data;
}

int32_t* Witness::Pin() const {
  void* data = nullptr;
  Must(cu.mem_host_alloc(&data, sizeof(int32_t), CU_MEMHOSTALLOC_PORTABLE));
  *static_cast<int32_t*>(data) = 0;
  return static_cast<int32_t*>(data);
}

void Witness::KeepBusy(CUstream on) const {
  // A simulator is as slow to start a kernel as it can be, whatever its length.
  KernelArgs arguments{.count = cu.annotations == nullptr ? 300'000'000 : 0};
  void* parameter = &arguments;
  if (cu.annotations != nullptr) {
    cu.annotations->DescribeLaunch(nullptr, {}, gpu::Outputs::kFilled);
  }
  Must(cu.launch_kernel(spin_, 1, 1, 1, 1, 1, 1, 0, on, &parameter, nullptr));
}

CUDA_KERNEL_NODE_PARAMS Witness::Increment(CUdeviceptr word) {
  arguments_.count = static_cast<int64_t>(word);
  if (cu.annotations != nullptr) {
    cu.annotations->DescribeLaunch(
        nullptr,
        {{reinterpret_cast<void*>(word), sizeof(int32_t), /*writes=*/true}},
        gpu::Outputs::kUpdated);
  }
  return {.func = increment,
          .gridDimX = 1,
          .gridDimY = 1,
          .gridDimZ = 1,
          .blockDimX = 1,
          .blockDimY = 1,
          .blockDimZ = 1,
          .kernelParams = &parameter_};
}

CUresult Witness::Launch(const CUDA_KERNEL_NODE_PARAMS& launch) const {
  return cu.launch_kernel(launch.func, launch.gridDimX, launch.gridDimY,
                          launch.gridDimZ, launch.blockDimX, launch.blockDimY,
                          launch.blockDimZ, launch.sharedMemBytes, stream,
                          launch.kernelParams, nullptr);
}

CUresult Witness::Elsewhere(const std::function<CUresult()>& function) const {
  CUresult result = CUDA_SUCCESS;
  std::thread([&] {
    Must(cu.ctx_set_current(context));
    result = function();
  }).join();
  return result;
}

}  // namespace sluice::agreement
