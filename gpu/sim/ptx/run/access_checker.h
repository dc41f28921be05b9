// Checks the accesses that have been located: for races, and for reads of what
// has no value. It does nothing unless the launch is checked.

#ifndef SLUICE_GPU_SIM_PTX_RUN_ACCESS_CHECKER_H_
#define SLUICE_GPU_SIM_PTX_RUN_ACCESS_CHECKER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "sluice/gpu/sim/ptx/code/instruction.h"
#include "sluice/gpu/sim/ptx/memory/shadow.h"
#include "sluice/gpu/sim/ptx/run/address_map.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

// The bytes that each lane moves.
using LaneBytes = PerLane<std::array<std::byte, 16>>;

class AccessChecker {
 public:
  AccessChecker(LaunchState& state, const AddressMap& map)
      : state_(state), map_(map), global_(state.history.AddShadow()) {}

  // Starts one instruction's accesses. `kind` is of Event::Kind, and may add to
  // what `access` says.
  void Begin(Warp& warp, int line, const Access& access, const Targets& targets,
             int kind);

  // The lanes that the next three must be called for.
  Lanes lanes() const { return lanes_; }

  void Read(int lane, int bytes);
  // Before memory changes.
  void Write(int lane, int bytes, const std::byte* value);
  void Update(int lane, int bytes, bool uses_value);

  void Land(Warp& warp, const CopiesInFlight& copies, Lanes lanes);

  // At the end of the launch. Stops it if an output is not filled.
  std::vector<std::vector<ByteRange>> FindUnwritten();

 private:
  void BeginEvent(Warp& warp, int line, int kind);
  Shadow& ShadowOf(int lane) const {
    return targets_->shared >> lane & 1 ? *warp_->block->shadow : global_;
  }
  bool HasNoValue(int lane, int64_t begin, int64_t end) const;
  void SuspectIfUnwritten(int lane, int bytes);
  [[noreturn]] void StopAtRace(int lane, int bytes, bool writes,
                               const Conflict& conflict) const;

  LaunchState& state_;
  const AddressMap& map_;
  Shadow& global_;

  Warp* warp_ = nullptr;
  int line_ = 0;
  const Access* access_ = nullptr;
  const Targets* targets_ = nullptr;
  Lanes lanes_ = 0;
};

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_ACCESS_CHECKER_H_
