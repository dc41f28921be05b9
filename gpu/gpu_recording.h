// A series of operations as a CUDA graph.
//
// A graph holds the addresses that it was built with. A recording keeps an
// executable graph for each of the last few sets of addresses. For a new set it
// builds the graph again, and updates the executable used longest ago, which
// costs less than making one. That leaves launches in flight as they were.
//
// An update still costs more than enqueuing the series directly, so it pays
// only if its addresses come back. After each update, the next new sets are
// enqueued directly, and their number doubles until the kept graphs serve many
// runs in a row.

#ifndef SLUICE_GPU_GPU_RECORDING_H_
#define SLUICE_GPU_GPU_RECORDING_H_

#include <cuda.h>

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "sluice/gpu/gpu_stream.h"
#include "sluice/gpu/graph_builder.h"
#include "sluice/runtime/backend/stream.h"

namespace sluice::gpu {

class GpuRecording final : public internal::Recording {
 public:
  static constexpr int kExecutables = 4;

  explicit GpuRecording(GpuStream& stream) : stream_(stream) {}
  ~GpuRecording() override;

  absl::Status Enqueue(absl::Span<void* const> addresses,
                       Series series) override;

 private:
  struct Executable {
    CUgraphExec handle = nullptr;
    std::vector<void*> addresses;
    uint64_t last_use = 0;
  };

  bool ShouldUpdate();
  absl::Status Launch(Executable& executable);
  absl::Status Adopt(Executable& executable, CUgraph graph);
  void Destroy(Executable& executable);

  GpuStream& stream_;

  std::mutex mutex_;  // Graph objects are not thread-safe.
  std::array<Executable, kExecutables> executables_;
  uint64_t uses_ = 0;
  int pause_ = 0;  // How many new sets the last update was followed by.
  int pause_left_ = 0;
  int hits_in_a_row_ = 0;
};

}  // namespace sluice::gpu

#endif  // SLUICE_GPU_GPU_RECORDING_H_
