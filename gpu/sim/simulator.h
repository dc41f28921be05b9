// A simulated CUDA driver that checks the work it is given.
//
// It runs the real CUDA backend with no GPU, and is as unhelpful as CUDA's
// contract allows: a seed picks the schedule, bytes move late, and freed memory
// is poisoned and reused at once. Accesses are checked as they are enqueued, so
// a race is found whatever the schedule. Kernels run from their PTX, and each
// of their own accesses is checked too. docs/simulator.md is the manual.
//
// A finding fails the run. After it no queued work runs, and new work and
// queries of unfinished events fail with the first report. Resources can still
// be released.
//
// The simulator has no thread: devices advance inside driver calls. A client
// that uses a simulator keeps its state alive, and so does a gate. Every method
// of Simulator is thread-safe, and waits at most for the kernels being run.

#ifndef SLUICE_GPU_SIM_SIMULATOR_H_
#define SLUICE_GPU_SIM_SIMULATOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "sluice/gpu/sim/finding.h"
#include "sluice/gpu/sim/simulator_types.h"

namespace sluice::gpu {
struct Driver;
}  // namespace sluice::gpu

namespace sluice::sim {

class Machine;
struct LaunchRecord;
struct OperationLog;

// Holds back a stream until it is opened, assigned to or destroyed. One thread
// at a time may use it.
class [[nodiscard]] Gate {
 public:
  Gate() = default;
  Gate(Gate&& other) noexcept : open_(std::exchange(other.open_, nullptr)) {}
  Gate& operator=(Gate&& other) noexcept;
  ~Gate() { Open(); }

  // Does nothing if the gate is open.
  void Open();

 private:
  friend class Simulator;
  explicit Gate(std::function<void()> open) : open_(std::move(open)) {}

  std::function<void()> open_;
};

class Simulator {
 public:
  // Fails on bad options, or if 32 simulators are alive in the process.
  static absl::StatusOr<std::shared_ptr<Simulator>> Create(
      const SimulatorOptions& options = {});

  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;

  // Oldest first. Leaks are added when a device's primary context loses its
  // last reference, so look after the client is gone.
  std::vector<Finding> findings() const;

  // Work enqueued from now on, on the stream of that name, does not run until
  // the gate opens. Nor does work that waits for it; all else goes on.
  // The streams of a client's device count even before that device starts.
  // Synchronising the stream waits for the gate. A call that drains the context
  // behind it, such as loading code or freeing pinned memory, is a finding.
  absl::StatusOr<Gate> CloseGate(int device, std::string_view stream_name);

  // Driver calls so far, failed ones included: all, or those of one name such
  // as "cuEventCreate". A matrix product is one "cublasLtMatmul", and a sort, a
  // reduction or a scan one "cub::DeviceRadixSort", "cub::DeviceReduce" or
  // "cub::DeviceScan".
  int64_t call_count() const;
  int64_t call_count(std::string_view name) const;

  // Makes one call suffer `fault`: the k-th from now, counted from 1, or the
  // next of that name. Several faults for one name go to successive calls.
  void InjectFault(int64_t kth_call_from_now, Fault fault);
  void InjectFault(std::string_view call_name, Fault fault);

  // Whether any fault has fired since InjectFault was last called.
  bool fault_fired() const;

  Usage usage() const;

  // Copies between devices that the driver would have taken through the host,
  // because a memory pool had not given the other device access.
  int64_t staged_peer_copies() const;

  // The names, sorted, of the launches that `skip_unrunnable_kernels` skipped.
  std::vector<std::string> skipped_kernels() const;

  // Internal. For Sluice's own client and tests.

  absl::StatusOr<gpu::Driver> MakeDriver();

  // Drops the k-th cuStreamWaitEvent from now, counted from 1, for the schedule
  // and for the checker alike.
  void IgnoreStreamWait(int64_t k);

  // Empty unless `keep_log` is set. See operation_log.h.
  OperationLog log() const;

  // The branches and the bodies of while loops that any run has entered. Each
  // is a thunk's position in its program, and the index of the body.
  std::set<std::pair<int64_t, int>> entered_bodies() const;

  // The kernels that have run, and whose threads may spin on each other.
  std::set<std::string> spinning_kernels() const;

  // The kernels that have no PTX, and were launched from their host forms.
  std::set<std::string> host_form_kernels() const;

  // Empty unless `profile_instructions` is set.
  std::vector<LaunchRecord> launches() const;

 private:
  explicit Simulator(std::shared_ptr<Machine> machine)
      : machine_(std::move(machine)) {}

  const std::shared_ptr<Machine> machine_;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_SIMULATOR_H_
