#include "sluice/thunks/timing/durations.h"

#include <algorithm>

#include "sluice/runtime/element_type.h"
#include "sluice/runtime/ops/gemm_config.h"

namespace sluice::internal::timing {
namespace {

double FlopsFor(const GemmConfig& product, const Machine::Processor& on) {
  if (product.type == ElementType::kF64) return on.f64_flops;
  if (product.type == ElementType::kF16) return on.f16_flops;
  if (product.type == ElementType::kBF16) return on.bf16_flops;
  // A precision permits rounding, and is used only where that is faster.
  return product.precision == GemmConfig::Precision::kFull
             ? on.f32_flops
             : std::max(on.f32_flops, on.tf32_flops);
}

}  // namespace

double WorkSeconds(const Work& work, const Machine::Processor& processor) {
  double arithmetic = work.operations / processor.operations_per_second;
  if (const auto& g = work.product) {
    arithmetic = 2.0 * g->batch * g->m * g->n * g->k / FlopsFor(*g, processor);
  }
  return processor.launch_seconds +
         std::max(arithmetic, work.bytes / processor.memory_bytes_per_second);
}

double TransferSeconds(double bytes, MemoryKind from, MemoryKind to,
                       const Machine& machine) {
  using enum MemoryKind;
  if (bytes == 0) return 0;
  if (from == kDevice && to == kDevice) {
    return WorkSeconds(CopyWork(bytes), machine.device);
  }
  const double on_host = WorkSeconds(CopyWork(bytes), machine.host);
  if (from != kDevice && to != kDevice) return on_host;
  const Machine::Link& link = machine.link;
  const double on_link =
      link.latency_seconds + bytes / (to == kDevice
                                          ? link.upload_bytes_per_second
                                          : link.download_bytes_per_second);
  // Unpinned memory goes through staging, a chunk at a time.
  const bool is_staged =
      !machine.is_synchronous && (from == kUnpinnedHost || to == kUnpinnedHost);
  return is_staged ? std::max(on_link, on_host) : on_link;
}

Machine HostAsMachine(const Machine& machine) {
  const double copied = machine.host.memory_bytes_per_second / 2;
  return {.is_synchronous = true,
          .shares_cores = true,
          .wake_seconds = machine.wake_seconds,
          .device = machine.host,
          .link = {.upload_bytes_per_second = copied,
                   .download_bytes_per_second = copied},
          .host = machine.host};
}

}  // namespace sluice::internal::timing
