// The plain values that a caller gives a simulator or reads from it: its
// options, the faults that can be injected, and its use of resources.

#ifndef SLUICE_GPU_SIM_SIMULATOR_TYPES_H_
#define SLUICE_GPU_SIM_SIMULATOR_TYPES_H_

#include <cstdint>

namespace sluice::sim {

// When queued work runs. Each is a schedule that a real driver may choose.
enum class Schedule {
  kSeeded,  // The seed picks one of the others; seeds 0 to 3 pick each in turn.
  kLazy,    // Only when the host can do nothing else, and only what it awaits.
  kEager,   // Inside the call that enqueues it.
  kSerial,  // At random times, in the order enqueued across all streams.
  kRandom,  // At random times, on 1 to 8 hardware queues per device.
};

struct SimulatorOptions {
  uint64_t seed = 0;
  int device_count = 1;  // From 0 to 64.
  Schedule schedule = Schedule::kSeeded;
  int64_t device_memory_bytes = int64_t{16} << 30;  // Of each device.
  int driver_version = 13000;                       // CUDA 13.0.
  int compute_capability = 90;                      // 9.0.

  // A call that finds this many operations pending on its stream waits for the
  // oldest. There is no bound behind a closed gate.
  int queue_depth = 1024;

  // Keeps the operation log, which grows with every operation.
  bool keep_log = false;

  // Whether the devices can be given access to each other's memory.
  bool peer_access = true;

  // A launch is stopped, with a finding, once its warps have issued this many
  // instructions without a block finishing.
  int64_t instruction_limit = 1'000'000'000;

  // Whether to look for races and unwritten bytes inside kernels, which is most
  // of the cost of running one. Nothing else goes unchecked without it.
  bool check_kernels = true;

  // Whether what kernels print goes to stdout. Otherwise it is dropped.
  bool print = true;

  // A kernel with neither PTX nor a host form fails its run, and so does a
  // custom call with no host form. With this, its declared accesses are checked
  // and the run goes on, with outputs that hold no values.
  bool skip_unrunnable_kernels = false;

  // Internal. If positive, launches are counted instead of checked, and start
  // no more blocks after this many instructions.
  int64_t profile_instructions = 0;
};

enum class Fault {
  kOutOfMemory,    // The call fails, and has no other effect.
  kLaunchFailure,  // The same, with another error.
  // The call succeeds, but no work enqueued from it on ever runs. The error
  // surfaces at a seeded later call, and then stays, on every device.
  kSticky,
  // The driver shuts down, as it does at exit. No queued work runs, and this
  // call and every later one fail with CUDA_ERROR_DEINITIALIZED.
  kShutdown,
};

// What has been created and not yet destroyed, over all devices. Memory counts
// from the call that allocates it to the call that frees it.
struct Usage {
  int64_t events = 0;
  int64_t streams = 0;
  int64_t modules = 0;
  int64_t device_bytes = 0;
  int64_t pinned_bytes = 0;
  int64_t peak_device_bytes = 0;
  int64_t contexts = 0;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_SIMULATOR_TYPES_H_
