#include "sluice/gpu/sim/machine/machine.h"

#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "sluice/gpu/sim/checker/reports.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::sim {
namespace {

// Only cleanup goes on after the first finding, but it may repeat one mistake.
constexpr size_t kMaxFindings = 100;

// Unlike a std::thread::id, never reused.
uint64_t ThreadSerial() {
  static constinit std::atomic<uint64_t> next{0};
  static constinit thread_local uint64_t serial = 0;
  if (serial == 0) serial = ++next;
  return serial;
}

}  // namespace

uintptr_t NewHandleValue() {
  // CUDA gives small values meanings of their own, such as CU_STREAM_LEGACY.
  static constinit std::atomic<uintptr_t> next{0x1000};
  return next.fetch_add(0x10, std::memory_order_relaxed);
}

Machine::Machine(const SimulatorOptions& options)
    : options(options),
      scheduler(options),
      heap(options, scheduler),
      order(options.keep_log),
      contexts(options.device_count) {
  for (PrimaryContext& context : contexts) {
    context.handle = reinterpret_cast<CUcontext>(NewHandleValue());
  }
  if (options.profile_instructions > 0) {
    profiler.emplace(options.profile_instructions);
  }
}

HostThread& Machine::ThisThread() {
  HostThread& thread = threads_[ThreadSerial()];
  if (thread.number == 0) thread.number = static_cast<int>(threads_.size());
  return thread;
}

int Machine::DeviceOf(CUcontext context) const {
  const auto found =
      std::ranges::find(contexts, context, &PrimaryContext::handle);
  return found == contexts.end() ? -1
                                 : static_cast<int>(found - contexts.begin());
}

CUresult Machine::Report(Finding finding) {
  Finish(finding, options.seed);
  if (findings.size() < kMaxFindings) findings.push_back(std::move(finding));
  return Fail();
}

CUresult Machine::Fail() {
  failed = true;
  scheduler.Halt();
  unblocked.notify_all();
  return kStickyError;
}

}  // namespace sluice::sim
