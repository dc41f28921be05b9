// Tells when no resident warp can ever do anything new.
//
// While memory does not change, a warp that comes back to a state that it was
// in will do so for ever. So once nothing has changed for a while, the watch
// keeps a hash of each warp that runs, and looks for it again. It does so in
// rounds of doubling length, so that loops of any period are found.

#ifndef SLUICE_GPU_SIM_PTX_RUN_SPIN_WATCH_H_
#define SLUICE_GPU_SIM_PTX_RUN_SPIN_WATCH_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

class SpinWatch {
 public:
  explicit SpinWatch(const LaunchState& state) : state_(state) {}

  // Call it after each turn of a warp. Returns whether the launch is stuck.
  bool AfterTurn(const Warp& warp);

  // There are new warps.
  void Reset();

 private:
  struct Sighting {
    size_t hash = 0;
    bool has_recurred = false;
  };

  bool AllRecur() const;

  const LaunchState& state_;
  uint64_t changes_ = 0;
  int64_t idle_turns_ = 0;
  int64_t round_end_ = 0;  // 0 before the first round.
  absl::flat_hash_map<const Warp*, Sighting> sightings_;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_SPIN_WATCH_H_
