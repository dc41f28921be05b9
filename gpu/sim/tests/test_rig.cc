#include "sluice/gpu/sim/tests/test_rig.h"

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/simulator.h"
#include "sluice/runtime/base/memory_observer.h"
#include "sluice/runtime/kernel_args.h"

namespace sluice::sim {
namespace {

void Expect(CUresult result) { EXPECT_EQ(result, CUDA_SUCCESS); }

void IncrementBody(const KernelArgs& args, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i)
    args.operand<int32_t>(1)[i] = args.operand<int32_t>(0)[i] + 1;
}

void MarkBody(const KernelArgs& args, int64_t, int64_t) {
  args.operand<std::string>(0)->push_back(static_cast<char>(args.integers[0]));
}

}  // namespace

Rig::Rig(const SimulatorOptions& options)
    : sim(Simulator::Create(options).value()),
      cu(sim->MakeDriver().value()),
      notes(cu.annotations),
      devices(options.device_count) {
  Expect(cu.init(0));
  for (int ordinal = options.device_count - 1; ordinal >= 0; --ordinal) {
    Device& device = devices[ordinal];
    Expect(cu.primary_ctx_retain(&device.context, ordinal));
    Bind(ordinal);
    const CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    Expect(cu.mem_pool_create(&device.pool, &properties));
    int off = 0;
    cuuint64_t everything = std::numeric_limits<cuuint64_t>::max();
    Expect(cu.mem_pool_set_attribute(
        device.pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &off));
    Expect(cu.mem_pool_set_attribute(
        device.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything));
    Expect(cu.module_load_data(&device.module, kFatbin));
    Expect(cu.module_get_function(&device.function, device.module, "kernel"));
    Expect(cu.func_load(device.function));
    compute = device.compute = NewStream("compute");
    upload = device.upload = NewStream("upload");
    download = device.download = NewStream("download");
  }
}

void Rig::Bind(int device) {
  Expect(cu.ctx_set_current(devices[device].context));
  current_ = device;
}

CUstream Rig::NewStream(std::string_view name) {
  CUstream stream = nullptr;
  Expect(cu.stream_create(&stream, CU_STREAM_NON_BLOCKING));
  notes->NameStream(stream, name);
  return stream;
}

CUevent Rig::NewEvent() {
  CUevent event = nullptr;
  Expect(cu.event_create(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

CUevent Rig::Record(CUstream stream) {
  CUevent event = NewEvent();
  Expect(cu.event_record(event, stream));
  return event;
}

void Rig::Wait(CUstream stream, CUstream other) {
  CUevent event = Record(other);
  Expect(cu.stream_wait_event(stream, event, 0));
  Expect(cu.event_destroy(event));
}

CUresult Rig::Poll(CUevent event) {
  CUresult result = CUDA_ERROR_NOT_READY;
  for (int i = 0; i < 200 && result == CUDA_ERROR_NOT_READY; ++i)
    result = cu.event_query(event);
  return result;
}

void Rig::Finish(CUstream stream) { Expect(cu.stream_synchronize(stream)); }

int32_t* Rig::Allocate(CUstream stream, size_t bytes) {
  CUdeviceptr address = 0;
  Expect(cu.mem_alloc_from_pool_async(&address, bytes, devices[current_].pool,
                                      stream));
  return reinterpret_cast<int32_t*>(address);
}

void Rig::Free(const void* data, CUstream stream) {
  Expect(cu.mem_free_async(Address(data), stream));
}

int32_t* Rig::Pin(size_t bytes) {
  void* data = nullptr;
  Expect(cu.mem_host_alloc(&data, bytes, CU_MEMHOSTALLOC_PORTABLE));
  return static_cast<int32_t*>(data);
}

CUresult Rig::Fill(CUstream stream, int32_t* data, int32_t value,
                   int64_t count) {
  return cu.memset_d32_async(Address(data), value, count, stream);
}

CUresult Rig::Upload(CUstream stream, int32_t* to, const int32_t* from) {
  return cu.memcpy_htod_async(Address(to), from, kBytes, stream);
}

CUresult Rig::Download(CUstream stream, int32_t* to, const int32_t* from) {
  return cu.memcpy_dtoh_async(to, Address(from), kBytes, stream);
}

CUresult Rig::Launch(CUstream stream, HostKernel body, const KernelArgs& args,
                     absl::Span<const internal::MemoryAccess> accesses) {
  KernelArgs copy = args;
  void* parameter = &copy;
  notes->DescribeLaunch(body, accesses, gpu::Outputs::kFilled);
  return cu.launch_kernel(devices[current_].function, 1, 1, 1, 32, 1, 1, 0,
                          stream, &parameter, nullptr);
}

CUresult Rig::Increment(CUstream stream, int32_t* to, int32_t* from) {
  return Launch(stream, IncrementBody,
                {.count = kCount, .operands = {from, to}},
                {Writes(to), Reads(from)});
}

CUresult Rig::Mark(CUstream stream, char label) {
  return Launch(stream, MarkBody,
                {.count = 1, .integers = {label}, .operands = {&ran}}, {});
}

std::vector<int32_t> Rig::Values(CUstream stream, const int32_t* data) {
  std::vector<int32_t> values(kCount);
  Expect(Download(stream, values.data(), data));
  Finish(stream);
  return values;
}

void Rig::ShutDown() {
  for (int ordinal = 0; ordinal < std::ssize(devices); ++ordinal) {
    const Device& device = devices[ordinal];
    Bind(ordinal);
    for (CUstream stream : {device.compute, device.upload, device.download})
      Expect(cu.stream_destroy(stream));
    Expect(cu.module_unload(device.module));
    Expect(cu.mem_pool_destroy(device.pool));
    Expect(cu.primary_ctx_release(ordinal));
  }
}

std::string Rig::Report() const {
  const std::vector<Finding> findings = sim->findings();
  if (findings.empty()) return "";
  if (findings.size() == 1) return findings[0].message;
  return absl::StrCat(findings.size(),
                      " findings, first: ", findings[0].message);
}

}  // namespace sluice::sim
