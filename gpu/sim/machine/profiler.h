// Counts what launches do, instead of checking it.
//
// Only some blocks of a large grid run, so values are not the program's. To
// keep them harmless, even as indices, outputs are zeroed before each
// operation. Pages that no block then touches take no memory.

#ifndef SLUICE_GPU_SIM_MACHINE_PROFILER_H_
#define SLUICE_GPU_SIM_MACHINE_PROFILER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "sluice/gpu/sim/launch/image.h"
#include "sluice/gpu/sim/launch/launch_model.h"
#include "sluice/gpu/sim/machine/launch_record.h"
#include "sluice/gpu/sim/ptx/launch.h"

namespace sluice::sim {

class Profiler {
 public:
  explicit Profiler(int64_t sample_instructions)
      : sample_instructions_(sample_instructions) {}

  // Starts an operation. `scratch` is an index into its operands, or negative.
  void Begin(std::string_view thunk, absl::Span<const Operand> operands,
             int scratch = -1);

  // Runs and records one of the operation's launches. Once values may be wrong,
  // a fault is no longer the kernel's, and only ends the launch.
  ptx::Outcome Run(const DeviceKernel& kernel, ptx::Launch launch);

  // Records an operation that has no device code to count.
  void List(std::string_view kernel, std::string_view why);

  // Says that the operation's outputs were not computed.
  void Spoil() { exact_ = false; }

  // In the order in which they ran.
  const std::vector<LaunchRecord>& records() const { return records_; }

 private:
  LaunchRecord& Add(std::string_view kernel);

  const int64_t sample_instructions_;
  std::vector<LaunchRecord> records_;
  std::string thunk_;
  int64_t operand_bytes_ = 0;
  double issued_ = 0;  // The warp instructions that really ran.
  bool exact_ = true;
};

}  // namespace sluice::sim

#endif  // SLUICE_GPU_SIM_MACHINE_PROFILER_H_
