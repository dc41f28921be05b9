// The wording of faults, and how one ends a launch.

#ifndef SLUICE_GPU_SIM_PTX_RUN_FAULTS_H_
#define SLUICE_GPU_SIM_PTX_RUN_FAULTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/gpu/sim/ptx/launch.h"
#include "sluice/gpu/sim/ptx/memory/history.h"
#include "sluice/gpu/sim/ptx/run/state.h"

namespace sluice::sim::ptx {

// Thrown to end the launch. It never leaves the engine.
struct Stop {
  Fault fault;
};

// Bytes of some named memory.
struct Bytes {
  std::string_view memory;
  int buffer = -1;
  ByteRange range;
};

// Such as: bytes [0, 4) of "x".
std::string Describe(const Bytes& bytes);
Fault WithBytes(Fault fault, const Bytes& bytes);

// "<the thread> <problem>", and where in the code that is.
Fault ThreadFault(const LaunchState& state, Fault::Kind kind, const Spot& spot,
                  std::string_view problem, std::string_view fix);

// Adds the line "<the other thread> <what> at <its place>".
Fault WithOther(const LaunchState& state, Fault fault, const Spot& other,
                std::string_view what);

Fault RaceFault(const LaunchState& state, const Spot& spot, bool writes,
                const Conflict& conflict, const Bytes& bytes);

// The thread has reached the store by which the absent one left.
Fault AbsenceFault(const LaunchState& state, const Warp& warp, int lane);

}  // namespace sluice::sim::ptx

#endif  // SLUICE_GPU_SIM_PTX_RUN_FAULTS_H_
